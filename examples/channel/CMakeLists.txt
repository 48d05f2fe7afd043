# The oldest standard that umf.hpp supports.
set(CMAKE_CXX_STANDARD 17)

foreach(program named send receive pipeline)
    umf_add_program(channel_${program} ${program}.cpp)
endforeach()
umf_add_pair(example_channel PRODUCER channel_send CONSUMER channel_receive LABELS example ISOLATED)
umf_add_pair(example_named PRODUCER channel_named CONSUMER channel_named LABELS example ISOLATED)
