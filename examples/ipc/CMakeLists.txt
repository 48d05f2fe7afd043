umf_add_program(ipc_producer producer.c)
umf_add_program(ipc_consumer consumer.c)
umf_add_pair(example_ipc PRODUCER ipc_producer 32 CONSUMER ipc_consumer LABELS example)
