# Two nodes of 8 GPUs, as many as the paper had. num_processes counts the GPUs of all nodes.
# Each node passes its own --machine_rank, and the first node's address as --main_process_ip.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 16
main_process_port: 29500
rdzv_backend: static
same_network: true
