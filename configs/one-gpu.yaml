# The precision is left to iHT, which chooses it by the hardware.
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_processes: 1
