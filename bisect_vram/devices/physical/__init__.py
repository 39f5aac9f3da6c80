"""A physical NVIDIA card, chosen and watched through NVML."""
