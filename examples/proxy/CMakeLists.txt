# A sanitizer has a malloc of its own, which must come first.
if(NOT TARGET umf_proxy OR UMF_SANITIZER)
    return()
endif()
umf_add_program(example_proxy_producer producer.c LIBRARIES umf::umf_proxy)
umf_add_program(example_proxy_consumer ../ipc/consumer.c)
foreach(mode fd shm)
    umf_add_pair(example_proxy_${mode} PRODUCER example_proxy_producer
        CONSUMER example_proxy_consumer ENVIRONMENT UMF_PROXY=page.disposition=shared-${mode})
endforeach()
