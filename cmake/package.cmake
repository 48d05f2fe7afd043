# The headers, the CMake and pkg-config packages, and the Debian package. Libraries and programs
# join through umf_install. Nothing installed holds an absolute path.
include(CMakePackageConfigHelpers)

# Builds exactly what gets installed.
add_custom_target(umf_shipped)

install(TARGETS umf_headers EXPORT umf-targets)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/umf)
install(EXPORT umf-targets NAMESPACE umf:: DESTINATION ${package_folder})
write_basic_package_version_file(package/umf-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/umf-config.cmake ${PROJECT_BINARY_DIR}/package/umf-config-version.cmake
    DESTINATION ${package_folder})

file(RELATIVE_PATH pc_includedir
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE pc_private_libs)
configure_file(cmake/libumf.pc.in package/libumf.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/libumf.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
    if(WIN32)
        set(CPACK_GENERATOR ZIP)
    else()
        set(CPACK_GENERATOR DEB)
    endif()
    set(CPACK_PACKAGE_CONTACT "The umf developers" CACHE STRING "The package's maintainer")
    set(CPACK_STRIP_FILES ON)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION libs)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libhwloc15)
    set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
        "The shared and static libraries, with their headers and programs.")
    include(CPack)
endif()
