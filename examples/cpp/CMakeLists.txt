# The oldest standard that umf.hpp supports.
set(CMAKE_CXX_STANDARD 17)

umf_add_program(cpp_producer producer.cpp)
umf_add_program(cpp_consumer consumer.cpp)
umf_add_pair(example_cpp_ipc PRODUCER cpp_producer CONSUMER cpp_consumer LABELS example)

umf_add_program(cpp_containers containers.cpp)
umf_add_run(example_cpp_containers COMMAND cpp_containers LABELS example)

umf_add_program(cpp_tiers tiers.cpp)
umf_add_run(example_cpp_tiers COMMAND cpp_tiers LABELS example)
