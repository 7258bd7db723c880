"""The running monitor: the threads and tasks that move data from intake to delivery."""
