<?xml version='1.0' encoding='utf-8'?>
<testsuites name="bisect-vram matrix nightly" tests="11" failures="0" errors="1" skipped="0">
  <testsuite name="tiny-lora on virtual a100" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="tiny-lora on virtual a100" name="transformers 5.27.0, torch 2.16.0" time="28.84">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
allocated@loaded: 23271424 bytes on virtual a100
reserved@loaded: 29360128 bytes on virtual a100
cached@loaded: 6088704 bytes on virtual a100
allocated@step: 23478272 bytes on virtual a100
reserved@step: 111149056 bytes on virtual a100
cached@step: 87670784 bytes on virtual a100
allocated@trained: 23271424 bytes on virtual a100
reserved@trained: 111149056 bytes on virtual a100
cached@trained: 87877632 bytes on virtual a100
allocated@freed: 0 bytes on virtual a100
reserved@freed: 111149056 bytes on virtual a100
cached@freed: 111149056 bytes on virtual a100
peak: 89959936 bytes on virtual a100
reserved: 111149056 bytes on virtual a100
process: 320864256 bytes on virtual a100</system-out>
    </testcase>
    <testcase classname="tiny-lora on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="58.58">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
allocated@loaded: 23271424 bytes on virtual a100
reserved@loaded: 29360128 bytes on virtual a100
cached@loaded: 6088704 bytes on virtual a100
allocated@step: 23478272 bytes on virtual a100
reserved@step: 111149056 bytes on virtual a100
cached@step: 87670784 bytes on virtual a100
allocated@trained: 23271424 bytes on virtual a100
reserved@trained: 111149056 bytes on virtual a100
cached@trained: 87877632 bytes on virtual a100
allocated@freed: 0 bytes on virtual a100
reserved@freed: 111149056 bytes on virtual a100
cached@freed: 111149056 bytes on virtual a100
peak: 89959936 bytes on virtual a100
reserved: 111149056 bytes on virtual a100
process: 320864256 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="kbit-lora:small on virtual a100" tests="2" failures="0" errors="1" skipped="0">
    <testcase classname="kbit-lora:small on virtual a100" name="trl 1.17.1, torch 2.16.0" time="63.69">
      <error message="failed: NotImplementedError: &quot;_amp_foreach_non_finite_check_and_unscale_cuda&quot; not implemented for 'BFloat16' (at dispatch.py:78)">Dropping fully masked examples from train dataset: 100%|██████████| 2/2 [00:00&lt;00:00, 279.41 examples/s]
triton/knobs.py:504: UserWarning: TRITON_DEFAULT_FP_FUSION is unset: defaulting to FP fusion ENABLED for backward compatibility in Triton 3.9. The default will change to DISABLED in Triton 3.10; set TRITON_DEFAULT_FP_FUSION=1 to keep fusion enabled or =0 to adopt the new default early and silence this warning.
Traceback (most recent call last):
  File "&lt;path&gt;/train.py", line 76, in &lt;module&gt;
  File "&lt;path&gt;/train.py", line 69, in main
  File "&lt;path&gt;/train.py", line 61, in train
  File "transformers/trainer.py", line 1591, in train
  File "transformers/trainer.py", line 1675, in _inner_training_loop
  File "transformers/trainer.py", line 1980, in _run_epoch
  File "transformers/trainer.py", line 2835, in _clip_grad_norm
  File "accelerate/accelerator.py", line 2950, in clip_grad_norm_
  File "accelerate/accelerator.py", line 2861, in unscale_gradients
  File "torch/amp/grad_scaler.py", line 363, in unscale_
  File "torch/amp/grad_scaler.py", line 299, in _unscale_grads_
  File "&lt;path&gt;/dispatch.py", line 155, in kernel
  File "&lt;path&gt;/operators.py", line 314, in check_overflow
  File "&lt;path&gt;/dispatch.py", line 78, in call
NotImplementedError: "_amp_foreach_non_finite_check_and_unscale_cuda" not implemented for 'BFloat16'</error>
    </testcase>
    <testcase classname="kbit-lora:small on virtual a100" name="trl 1.20.0, torch 2.16.0" time="55.79">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
allocated@loaded: 72753152 bytes on virtual a100
reserved@loaded: 79691776 bytes on virtual a100
cached@loaded: 6938624 bytes on virtual a100
allocated@step: 75314176 bytes on virtual a100
reserved@step: 104857600 bytes on virtual a100
cached@step: 29543424 bytes on virtual a100
allocated@trained: 74458112 bytes on virtual a100
reserved@trained: 104857600 bytes on virtual a100
cached@trained: 30399488 bytes on virtual a100
allocated@freed: 0 bytes on virtual a100
reserved@freed: 0 bytes on virtual a100
cached@freed: 0 bytes on virtual a100
peak: 85408768 bytes on virtual a100
reserved: 104857600 bytes on virtual a100
process: 314572800 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="kbit-prepare:small on virtual a100" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="kbit-prepare:small on virtual a100" name="peft 0.21.3, torch 2.16.0" time="30.17">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 6354944 bytes on virtual a100
allocated@loaded: 71901184 bytes on virtual a100
reserved@loaded: 79691776 bytes on virtual a100
cached@loaded: 7790592 bytes on virtual a100
allocated@prepared: 137446400 bytes on virtual a100
reserved@prepared: 142606336 bytes on virtual a100
cached@prepared: 5159936 bytes on virtual a100
peak: 170214400 bytes on virtual a100
reserved: 213909504 bytes on virtual a100
process: 423624704 bytes on virtual a100</system-out>
    </testcase>
    <testcase classname="kbit-prepare:small on virtual a100" name="peft 0.22.0, torch 2.16.0" time="26.66">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 6354944 bytes on virtual a100
allocated@loaded: 71901184 bytes on virtual a100
reserved@loaded: 79691776 bytes on virtual a100
cached@loaded: 7790592 bytes on virtual a100
allocated@prepared: 137446400 bytes on virtual a100
reserved@prepared: 142606336 bytes on virtual a100
cached@prepared: 5159936 bytes on virtual a100
peak: 170214400 bytes on virtual a100
reserved: 213909504 bytes on virtual a100
process: 423624704 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="tiny-lora:unet on virtual a100" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="tiny-lora:unet on virtual a100" name="diffusers 0.42.1, torch 2.16.0" time="32.11">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
allocated@loaded: 18613760 bytes on virtual a100
reserved@loaded: 37748736 bytes on virtual a100
cached@loaded: 19134976 bytes on virtual a100
allocated@step: 19799552 bytes on virtual a100
reserved@step: 515899392 bytes on virtual a100
cached@step: 496099840 bytes on virtual a100
allocated@trained: 19500544 bytes on virtual a100
reserved@trained: 515899392 bytes on virtual a100
cached@trained: 496398848 bytes on virtual a100
allocated@freed: 0 bytes on virtual a100
reserved@freed: 515899392 bytes on virtual a100
cached@freed: 515899392 bytes on virtual a100
peak: 486427136 bytes on virtual a100
reserved: 515899392 bytes on virtual a100
process: 725614592 bytes on virtual a100</system-out>
    </testcase>
    <testcase classname="tiny-lora:unet on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="28.77">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
allocated@loaded: 18613760 bytes on virtual a100
reserved@loaded: 37748736 bytes on virtual a100
cached@loaded: 19134976 bytes on virtual a100
allocated@step: 19799552 bytes on virtual a100
reserved@step: 515899392 bytes on virtual a100
cached@step: 496099840 bytes on virtual a100
allocated@trained: 19500544 bytes on virtual a100
reserved@trained: 515899392 bytes on virtual a100
cached@trained: 496398848 bytes on virtual a100
allocated@freed: 0 bytes on virtual a100
reserved@freed: 515899392 bytes on virtual a100
cached@freed: 515899392 bytes on virtual a100
peak: 486427136 bytes on virtual a100
reserved: 515899392 bytes on virtual a100
process: 725614592 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="sdxl-finetune:single on virtual a100" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="sdxl-finetune:single on virtual a100" name="sd-scripts v0.10.0, torch 2.16.0" time="53.83">
      <system-out>allocated@step: 13020570112 bytes on virtual a100
reserved@step: 13956546560 bytes on virtual a100
cached@step: 935976448 bytes on virtual a100
peak: 13184535552 bytes on virtual a100
reserved: 13956546560 bytes on virtual a100
process: 14166261760 bytes on virtual a100</system-out>
    </testcase>
    <testcase classname="sdxl-finetune:single on virtual a100" name="sd-scripts v0.10.1, torch 2.16.0" time="50.09">
      <system-out>allocated@step: 13020570112 bytes on virtual a100
reserved@step: 13956546560 bytes on virtual a100
cached@step: 935976448 bytes on virtual a100
peak: 13184535552 bytes on virtual a100
reserved: 13956546560 bytes on virtual a100
process: 14166261760 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="regressions" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="regressions" name="the matrix was measured" time="0.00" />
  </testsuite>
</testsuites>
