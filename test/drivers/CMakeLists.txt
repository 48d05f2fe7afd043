umf_add_subdirectories(.)
