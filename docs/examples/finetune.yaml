output_dir: out
max_steps: 2000
per_device_train_batch_size: 8
bf16: true
report_to: none
