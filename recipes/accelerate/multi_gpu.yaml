# One process for each GPU: pass --num_processes to suit. Without a GPU, the processes share the CPU.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 8
