<?xml version='1.0' encoding='utf-8'?>
<testsuites name="bisect-vram matrix nightly" tests="182" failures="7" errors="0" skipped="0">
  <testsuite name="survey:train-llama on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-llama on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.45">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 19478687744 bytes on virtual a100
allocated@step: 5947737088 bytes on virtual a100
reserved@step: 22059941888 bytes on virtual a100
cached@step: 16112204800 bytes on virtual a100
peak: 19478687744 bytes on virtual a100
reserved: 22059941888 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 22601007104 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-llama on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-llama on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.46">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 4052003840 bytes on virtual a100
reserved: 4433379328 bytes on virtual a100
process: 4974444544 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load16-llama on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load16-llama on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.73">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 2973803520 bytes on virtual a100
reserved: 2977955840 bytes on virtual a100
process: 3519021056 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load4-llama on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load4-llama on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="5.65">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 246946816 bytes on virtual a100
peak: 2441639936 bytes on virtual a100
reserved: 2474639360 bytes on virtual a100
process: 3015704576 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-mistral on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-mistral on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.90">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 8439279616 bytes on virtual a100
allocated@step: 2793620480 bytes on virtual a100
reserved@step: 9460252672 bytes on virtual a100
cached@step: 6666632192 bytes on virtual a100
peak: 8439279616 bytes on virtual a100
reserved: 9460252672 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 10001317888 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-mistral on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-mistral on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.94">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 2474946560 bytes on virtual a100
reserved: 3003121664 bytes on virtual a100
process: 3544186880 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load16-mistral on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load16-mistral on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.59">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 1396745216 bytes on virtual a100
reserved: 1400897536 bytes on virtual a100
process: 1941962752 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load4-mistral on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load4-mistral on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="4.24">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 246946816 bytes on virtual a100
peak: 864581632 bytes on virtual a100
reserved: 897581056 bytes on virtual a100
process: 1438646272 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-qwen2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-qwen2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.11">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 22330565632 bytes on virtual a100
allocated@step: 6229306368 bytes on virtual a100
reserved@step: 25226641408 bytes on virtual a100
cached@step: 18997335040 bytes on virtual a100
peak: 22330565632 bytes on virtual a100
reserved: 25226641408 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 25767706624 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-qwen2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-qwen2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.76">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 4354006016 bytes on virtual a100
reserved: 4668260352 bytes on virtual a100
process: 5209325568 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load16-qwen2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load16-qwen2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.02">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 3112228864 bytes on virtual a100
reserved: 3116367872 bytes on virtual a100
process: 3657433088 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load4-qwen2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load4-qwen2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="6.52">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 262530048 bytes on virtual a100
peak: 2561806336 bytes on virtual a100
reserved: 2585788416 bytes on virtual a100
process: 3126853632 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-qwen3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-qwen3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.45">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 22333437952 bytes on virtual a100
allocated@step: 6524457984 bytes on virtual a100
reserved@step: 25339887616 bytes on virtual a100
cached@step: 18815429632 bytes on virtual a100
peak: 22333437952 bytes on virtual a100
reserved: 25339887616 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 25880952832 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-qwen3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-qwen3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.51">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 4240748544 bytes on virtual a100
reserved: 4483710976 bytes on virtual a100
process: 5024776192 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load16-qwen3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load16-qwen3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.50">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 3261115392 bytes on virtual a100
reserved: 3265265664 bytes on virtual a100
process: 3806330880 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load4-qwen3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load4-qwen3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="7.86">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 219159552 bytes on virtual a100
peak: 2784525312 bytes on virtual a100
reserved: 2816475136 bytes on virtual a100
process: 3357540352 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-gemma2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-gemma2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.97">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 45406060032 bytes on virtual a100
allocated@step: 5255724544 bytes on virtual a100
reserved@step: 51977912320 bytes on virtual a100
cached@step: 46722187776 bytes on virtual a100
peak: 45406060032 bytes on virtual a100
reserved: 51977912320 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 52518977536 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-gemma2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-gemma2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.51">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 8651082752 bytes on virtual a100
reserved: 11983126528 bytes on virtual a100
process: 12524191744 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load16-gemma2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load16-gemma2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.63">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 2627797504 bytes on virtual a100
reserved: 2631925760 bytes on virtual a100
process: 3172990976 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load4-gemma2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load4-gemma2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="6.95">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 224336896 bytes on virtual a100
peak: 2137367552 bytes on virtual a100
reserved: 2143289344 bytes on virtual a100
process: 2684354560 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-gemma3_text on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-gemma3_text on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.01">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 28556174848 bytes on virtual a100
allocated@step: 1429457408 bytes on virtual a100
reserved@step: 33099350016 bytes on virtual a100
cached@step: 31670679040 bytes on virtual a100
peak: 28556174848 bytes on virtual a100
reserved: 33099350016 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 33640415232 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-gemma3_text on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-gemma3_text on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.68">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 1319397376 bytes on virtual a100
reserved: 1325400064 bytes on virtual a100
process: 1866465280 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load16-gemma3_text on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load16-gemma3_text on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.55">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 711354368 bytes on virtual a100
reserved: 717225984 bytes on virtual a100
process: 1258291200 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load4-gemma3_text on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load4-gemma3_text on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="5.82">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 30198784 bytes on virtual a100
peak: 648457728 bytes on virtual a100
reserved: 660602880 bytes on virtual a100
process: 1201668096 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-phi3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-phi3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.35">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 6620514304 bytes on virtual a100
allocated@step: 1694430208 bytes on virtual a100
reserved@step: 7467958272 bytes on virtual a100
cached@step: 5773528064 bytes on virtual a100
peak: 6620514304 bytes on virtual a100
reserved: 7467958272 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 8009023488 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-phi3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-phi3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.31">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 2027082240 bytes on virtual a100
reserved: 2569011200 bytes on virtual a100
process: 3110076416 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load16-phi3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load16-phi3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.14">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 847281152 bytes on virtual a100
reserved: 849346560 bytes on virtual a100
process: 1390411776 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load4-phi3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load4-phi3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="6.66">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 127471616 bytes on virtual a100
peak: 600922112 bytes on virtual a100
reserved: 610271232 bytes on virtual a100
process: 1151336448 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-gemma on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-gemma on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.36">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 33002224128 bytes on virtual a100
allocated@step: 5360514560 bytes on virtual a100
reserved@step: 37675335680 bytes on virtual a100
cached@step: 32314821120 bytes on virtual a100
peak: 33002224128 bytes on virtual a100
reserved: 37675335680 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 38216400896 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-gemma on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-gemma on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.97">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 4400121344 bytes on virtual a100
reserved: 5062524928 bytes on virtual a100
process: 5603590144 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-olmo2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-olmo2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.14">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 17190858752 bytes on virtual a100
allocated@step: 4907615232 bytes on virtual a100
reserved@step: 19134414848 bytes on virtual a100
cached@step: 14226799616 bytes on virtual a100
peak: 17190858752 bytes on virtual a100
reserved: 19134414848 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 19675480064 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-olmo2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-olmo2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.83">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 3506776576 bytes on virtual a100
reserved: 3875536896 bytes on virtual a100
process: 4416602112 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-granite on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-granite on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.71">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 10129928192 bytes on virtual a100
allocated@step: 3204760576 bytes on virtual a100
reserved@step: 12167675904 bytes on virtual a100
cached@step: 8962915328 bytes on virtual a100
peak: 10129928192 bytes on virtual a100
reserved: 12167675904 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 12708741120 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-granite on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-granite on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.47">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 2605018112 bytes on virtual a100
reserved: 2852126720 bytes on virtual a100
process: 3393191936 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-cohere on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-cohere on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.12">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 32099315712 bytes on virtual a100
allocated@step: 5939315712 bytes on virtual a100
reserved@step: 41118859264 bytes on virtual a100
cached@step: 35179543552 bytes on virtual a100
peak: 32099315712 bytes on virtual a100
reserved: 41118859264 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 41659924480 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-cohere on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-cohere on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.00">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 5066744832 bytes on virtual a100
reserved: 5079302144 bytes on virtual a100
process: 5620367360 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-starcoder2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-starcoder2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.34">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 8860106752 bytes on virtual a100
allocated@step: 2642994176 bytes on virtual a100
reserved@step: 9802088448 bytes on virtual a100
cached@step: 7159094272 bytes on virtual a100
peak: 8860106752 bytes on virtual a100
reserved: 9802088448 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 10343153664 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-starcoder2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-starcoder2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.58">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 2298970112 bytes on virtual a100
reserved: 2543845376 bytes on virtual a100
process: 3084910592 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-gpt2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-gpt2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.07">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 1921426432 bytes on virtual a100
allocated@step: 578280960 bytes on virtual a100
reserved@step: 2178940928 bytes on virtual a100
cached@step: 1601151488 bytes on virtual a100
peak: 1921426432 bytes on virtual a100
reserved: 2178940928 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 2720006144 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-gpt2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-gpt2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.36">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 458992640 bytes on virtual a100
reserved: 503316480 bytes on virtual a100
process: 1044381696 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-gpt_neox on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-gpt_neox on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.50">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 5150538752 bytes on virtual a100
allocated@step: 3263692800 bytes on virtual a100
reserved@step: 5687476224 bytes on virtual a100
cached@step: 2423783424 bytes on virtual a100
peak: 5150538752 bytes on virtual a100
reserved: 5687476224 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 6228541440 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-gpt_neox on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-gpt_neox on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.18">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 2170775040 bytes on virtual a100
reserved: 2430599168 bytes on virtual a100
process: 2971664384 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-opt on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-opt on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.19">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 4606896640 bytes on virtual a100
allocated@step: 2468641792 bytes on virtual a100
reserved@step: 5152702464 bytes on virtual a100
cached@step: 2684322816 bytes on virtual a100
peak: 4606896640 bytes on virtual a100
reserved: 5152702464 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 5693767680 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-opt on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-opt on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.35">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 1768673792 bytes on virtual a100
reserved: 1920991232 bytes on virtual a100
process: 2462056448 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-falcon on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-falcon on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.36">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 5527989248 bytes on virtual a100
allocated@step: 2842259456 bytes on virtual a100
reserved@step: 6155141120 bytes on virtual a100
cached@step: 3312881664 bytes on virtual a100
peak: 5527989248 bytes on virtual a100
reserved: 6155141120 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 6696206336 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-falcon on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-falcon on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.39">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 2014354432 bytes on virtual a100
reserved: 2025848832 bytes on virtual a100
process: 2566914048 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-mixtral on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-mixtral on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.00">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 16057906176 bytes on virtual a100
allocated@step: 12658885632 bytes on virtual a100
reserved@step: 20820525056 bytes on virtual a100
cached@step: 8161639424 bytes on virtual a100
peak: 16057906176 bytes on virtual a100
reserved: 20820525056 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 21361590272 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-mixtral on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-mixtral on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.33">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 8716857344 bytes on virtual a100
reserved: 8959033344 bytes on virtual a100
process: 9500098560 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load16-mixtral on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load16-mixtral on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.97">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 8174870528 bytes on virtual a100
reserved: 10091495424 bytes on virtual a100
process: 10632560640 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-qwen3_moe on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-qwen3_moe on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.05">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 19610976768 bytes on virtual a100
allocated@step: 4982991872 bytes on virtual a100
reserved@step: 22443720704 bytes on virtual a100
cached@step: 17460728832 bytes on virtual a100
peak: 19610976768 bytes on virtual a100
reserved: 22443720704 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 22984785920 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-qwen3_moe on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-qwen3_moe on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.81">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 3490332672 bytes on virtual a100
reserved: 4005560320 bytes on virtual a100
process: 4546625536 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load16-qwen3_moe on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load16-qwen3_moe on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.24">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 3295159296 bytes on virtual a100
reserved: 3701473280 bytes on virtual a100
process: 4242538496 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-gpt_oss on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-gpt_oss on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.03">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 39475055616 bytes on virtual a100
allocated@step: 11219436544 bytes on virtual a100
reserved@step: 47706013696 bytes on virtual a100
cached@step: 36486577152 bytes on virtual a100
peak: 39475055616 bytes on virtual a100
reserved: 47706013696 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 48247078912 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-gpt_oss on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-gpt_oss on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.23">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 19013241344 bytes on virtual a100
reserved: 23410507776 bytes on virtual a100
process: 23951572992 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:load16-gpt_oss on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:load16-gpt_oss on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.17">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 5609881600 bytes on virtual a100
reserved: 5611978752 bytes on virtual a100
process: 6153043968 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-qwen2_moe on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-qwen2_moe on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.88">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 19107085824 bytes on virtual a100
allocated@step: 4772750336 bytes on virtual a100
reserved@step: 21856518144 bytes on virtual a100
cached@step: 17083767808 bytes on virtual a100
peak: 19107085824 bytes on virtual a100
reserved: 21856518144 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 22397583360 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-qwen2_moe on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-qwen2_moe on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.58">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 3165010944 bytes on virtual a100
reserved: 3682598912 bytes on virtual a100
process: 4223664128 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-olmoe on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-olmoe on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="3.72">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 8350522880 bytes on virtual a100
allocated@step: 2502599680 bytes on virtual a100
reserved@step: 9523167232 bytes on virtual a100
cached@step: 7020567552 bytes on virtual a100
peak: 8350522880 bytes on virtual a100
reserved: 9523167232 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 10064232448 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-olmoe on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-olmoe on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="3.68">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 2298895872 bytes on virtual a100
reserved: 2711617536 bytes on virtual a100
process: 3252682752 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-granitemoe on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-granitemoe on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.51">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 6682326528 bytes on virtual a100
allocated@step: 1008096256 bytes on virtual a100
reserved@step: 8585740288 bytes on virtual a100
cached@step: 7577644032 bytes on virtual a100
peak: 6682326528 bytes on virtual a100
reserved: 8585740288 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 9126805504 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-granitemoe on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-granitemoe on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.37">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 1265374208 bytes on virtual a100
reserved: 1612709888 bytes on virtual a100
process: 2153775104 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-deepseek_v3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-deepseek_v3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.62">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 22216076288 bytes on virtual a100
allocated@step: 5361546752 bytes on virtual a100
reserved@step: 25241321472 bytes on virtual a100
cached@step: 19881871872 bytes on virtual a100
peak: 22216076288 bytes on virtual a100
reserved: 25241321472 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 25782386688 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-deepseek_v3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-deepseek_v3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.20">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 3746327040 bytes on virtual a100
reserved: 4907335680 bytes on virtual a100
process: 5448400896 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-llama-beams on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-llama-beams on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.49">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 7287258624 bytes on virtual a100
reserved: 9514778624 bytes on virtual a100
process: 10055843840 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-llama-sampling on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-llama-sampling on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.24">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 7286729728 bytes on virtual a100
reserved: 9514778624 bytes on virtual a100
process: 10055843840 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trainer-llama on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trainer-llama on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.55">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 769676288 bytes on virtual a100
peak@step: 9568995840 bytes on virtual a100
allocated@step: 3075623936 bytes on virtual a100
reserved@step: 11291066368 bytes on virtual a100
cached@step: 8215442432 bytes on virtual a100
peak: 9568995840 bytes on virtual a100
reserved: 11291066368 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 11832131584 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trainer-llama-checkpointing on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trainer-llama-checkpointing on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.98">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 769676288 bytes on virtual a100
peak@step: 9481998848 bytes on virtual a100
allocated@step: 3076738048 bytes on virtual a100
reserved@step: 12670992384 bytes on virtual a100
cached@step: 9594254336 bytes on virtual a100
peak: 9481998848 bytes on virtual a100
reserved: 12670992384 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 13212057600 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-llava on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-llava on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="3.99">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 4778844672 bytes on virtual a100
allocated@step: 2838534144 bytes on virtual a100
reserved@step: 5330960384 bytes on virtual a100
cached@step: 2494279680 bytes on virtual a100
peak: 4778844672 bytes on virtual a100
reserved: 5330960384 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 5872025600 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-llava on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-llava on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.44">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 2004389888 bytes on virtual a100
reserved: 2157969408 bytes on virtual a100
process: 2699034624 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-gemma3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-gemma3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="3.83">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 17232361472 bytes on virtual a100
allocated@step: 3610298880 bytes on virtual a100
reserved@step: 19627245568 bytes on virtual a100
cached@step: 16018122240 bytes on virtual a100
peak: 17232361472 bytes on virtual a100
reserved: 19627245568 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 20168310784 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-gemma3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-gemma3 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.73">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 3140681216 bytes on virtual a100
reserved: 3154116608 bytes on virtual a100
process: 3695181824 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-qwen2_5_vl on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-qwen2_5_vl on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="8.55">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 14097030656 bytes on virtual a100
allocated@step: 6593671168 bytes on virtual a100
reserved@step: 15667822592 bytes on virtual a100
cached@step: 9074833408 bytes on virtual a100
peak: 14097030656 bytes on virtual a100
reserved: 15667822592 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 16208887808 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-qwen2_5_vl on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-qwen2_5_vl on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="3.25">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 3968754176 bytes on virtual a100
reserved: 4443865088 bytes on virtual a100
process: 4984930304 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-qwen3_vl on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-qwen3_vl on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="9.06">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 13861876224 bytes on virtual a100
allocated@step: 7014981632 bytes on virtual a100
reserved@step: 15485370368 bytes on virtual a100
cached@step: 8472051712 bytes on virtual a100
peak: 13861876224 bytes on virtual a100
reserved: 15485370368 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 16026435584 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-qwen3_vl on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-qwen3_vl on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="3.19">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 4119161344 bytes on virtual a100
reserved: 4349493248 bytes on virtual a100
process: 4890558464 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-bert on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-bert on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.23">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 1618833920 bytes on virtual a100
allocated@step: 232784896 bytes on virtual a100
reserved@step: 1671430144 bytes on virtual a100
cached@step: 1438645248 bytes on virtual a100
peak: 1618833920 bytes on virtual a100
reserved: 1671430144 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 2212495360 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:infer-bert on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:infer-bert on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.75">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 494217728 bytes on virtual a100
reserved: 583008256 bytes on virtual a100
process: 1124073472 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-xlm-roberta on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-xlm-roberta on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.97">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 2068932096 bytes on virtual a100
allocated@step: 1132124160 bytes on virtual a100
reserved@step: 2652897280 bytes on virtual a100
cached@step: 1520773120 bytes on virtual a100
peak: 2068932096 bytes on virtual a100
reserved: 2652897280 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 3193962496 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:infer-xlm-roberta on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:infer-xlm-roberta on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.58">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 944057856 bytes on virtual a100
reserved: 1048576000 bytes on virtual a100
process: 1589641216 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-deberta-v2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-deberta-v2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.87">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 4450200576 bytes on virtual a100
allocated@step: 634143744 bytes on virtual a100
reserved@step: 4599054336 bytes on virtual a100
cached@step: 3964910592 bytes on virtual a100
peak: 4450200576 bytes on virtual a100
reserved: 4599054336 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 5140119552 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:infer-deberta-v2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:infer-deberta-v2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.68">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 1967794688 bytes on virtual a100
reserved: 2235564032 bytes on virtual a100
process: 2776629248 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-t5 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-t5 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.93">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 4998980608 bytes on virtual a100
allocated@step: 1170448384 bytes on virtual a100
reserved@step: 5955911680 bytes on virtual a100
cached@step: 4785987584 bytes on virtual a100
peak: 4998980608 bytes on virtual a100
reserved: 5955911680 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 6496976896 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-t5 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-t5 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.77">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 1935857152 bytes on virtual a100
reserved: 2113929216 bytes on virtual a100
process: 2654994432 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-bart on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-bart on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.49">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 1348209152 bytes on virtual a100
allocated@step: 449681920 bytes on virtual a100
reserved@step: 1598029824 bytes on virtual a100
cached@step: 1148347904 bytes on virtual a100
peak: 1348209152 bytes on virtual a100
reserved: 1598029824 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 2139095040 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-bart on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-bart on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.50">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 434674176 bytes on virtual a100
reserved: 511705088 bytes on virtual a100
process: 1052770304 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-vit on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-vit on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.16">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 1607158272 bytes on virtual a100
allocated@step: 136381440 bytes on virtual a100
reserved@step: 1767899136 bytes on virtual a100
cached@step: 1631517696 bytes on virtual a100
peak: 1607158272 bytes on virtual a100
reserved: 1767899136 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 2308964352 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:infer-vit on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:infer-vit on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.63">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 536283648 bytes on virtual a100
reserved: 717225984 bytes on virtual a100
process: 1258291200 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-dinov2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-dinov2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.66">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 3924728320 bytes on virtual a100
allocated@step: 161455104 bytes on virtual a100
reserved@step: 4158652416 bytes on virtual a100
cached@step: 3997197312 bytes on virtual a100
peak: 3924728320 bytes on virtual a100
reserved: 4158652416 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 4699717632 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:infer-dinov2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:infer-dinov2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="2.63">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 1186019840 bytes on virtual a100
reserved: 1493172224 bytes on virtual a100
process: 2034237440 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-whisper on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-whisper on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.50">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 2184233984 bytes on virtual a100
allocated@step: 670386176 bytes on virtual a100
reserved@step: 2780823552 bytes on virtual a100
cached@step: 2112092160 bytes on virtual a100
peak: 2184233984 bytes on virtual a100
reserved: 2780823552 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 3321888768 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:generate-whisper on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:generate-whisper on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="1.33">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 715801088 bytes on virtual a100
reserved: 905969664 bytes on virtual a100
process: 1447034880 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-wav2vec2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-wav2vec2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.90">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 16779776 bytes on virtual a100
peak@step: 2687236608 bytes on virtual a100
allocated@step: 161612800 bytes on virtual a100
reserved@step: 4538236928 bytes on virtual a100
cached@step: 4376714240 bytes on virtual a100
peak: 2687236608 bytes on virtual a100
reserved: 4538236928 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 5079302144 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:infer-wav2vec2 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:infer-wav2vec2 on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.84">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 16779776 bytes on virtual a100
peak: 1262193152 bytes on virtual a100
reserved: 1491075072 bytes on virtual a100
process: 2032140288 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:train-hubert on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:train-hubert on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.76">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 16779776 bytes on virtual a100
peak@step: 2687236608 bytes on virtual a100
allocated@step: 161612800 bytes on virtual a100
reserved@step: 4538236928 bytes on virtual a100
cached@step: 4376714240 bytes on virtual a100
peak: 2687236608 bytes on virtual a100
reserved: 4538236928 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 5079302144 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:infer-hubert on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:infer-hubert on virtual a100" name="transformers 5.27.1, torch 2.16.0" time="0.63">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 16779776 bytes on virtual a100
peak: 1262193152 bytes on virtual a100
reserved: 1491075072 bytes on virtual a100
process: 2032140288 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-lora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-lora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.41">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 7195947008 bytes on virtual a100
allocated@step: 3040928768 bytes on virtual a100
reserved@step: 8040480768 bytes on virtual a100
cached@step: 4999552000 bytes on virtual a100
peak: 7195947008 bytes on virtual a100
reserved: 8040480768 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 8581545984 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:merge-lora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:merge-lora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.22">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3342902272 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 3433037824 bytes on virtual a100
cached@done: 459234304 bytes on virtual a100
peak: 3342902272 bytes on virtual a100
reserved: 3433037824 bytes on virtual a100
process: 3974103040 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:unload-lora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:unload-lora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.39">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3140006912 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 3275751424 bytes on virtual a100
cached@done: 301947904 bytes on virtual a100
peak: 3140006912 bytes on virtual a100
reserved: 3275751424 bytes on virtual a100
process: 3816816640 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:delete-lora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:delete-lora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="3.54">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3155866624 bytes on virtual a100
allocated@done: 2990580736 bytes on virtual a100
reserved@done: 3284140032 bytes on virtual a100
cached@done: 293559296 bytes on virtual a100
peak: 3155866624 bytes on virtual a100
reserved: 3284140032 bytes on virtual a100
process: 3825205248 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-dora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-dora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="2.18">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 7346839552 bytes on virtual a100
allocated@step: 3041223680 bytes on virtual a100
reserved@step: 9372172288 bytes on virtual a100
cached@step: 6330948608 bytes on virtual a100
peak: 7346839552 bytes on virtual a100
reserved: 9372172288 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 9913237504 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:merge-dora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:merge-dora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.71">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3930268672 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 4171235328 bytes on virtual a100
cached@done: 1197431808 bytes on virtual a100
peak: 3930268672 bytes on virtual a100
reserved: 4171235328 bytes on virtual a100
process: 4712300544 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:unload-dora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:unload-dora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.46">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 4130333696 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 4599054336 bytes on virtual a100
cached@done: 1625250816 bytes on virtual a100
peak: 4130333696 bytes on virtual a100
reserved: 4599054336 bytes on virtual a100
process: 5140119552 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:delete-dora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:delete-dora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="2.68">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 4146136064 bytes on virtual a100
allocated@done: 2990654464 bytes on virtual a100
reserved@done: 4607442944 bytes on virtual a100
cached@done: 1616788480 bytes on virtual a100
peak: 4146136064 bytes on virtual a100
reserved: 4607442944 bytes on virtual a100
process: 5148508160 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-loha on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-loha on virtual a100" name="peft 0.22.0, torch 2.16.0" time="2.42">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 7671476224 bytes on virtual a100
allocated@step: 3041453056 bytes on virtual a100
reserved@step: 8715763712 bytes on virtual a100
cached@step: 5674310656 bytes on virtual a100
peak: 7671476224 bytes on virtual a100
reserved: 8715763712 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 9256828928 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:merge-loha on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:merge-loha on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.74">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3695748096 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 3921674240 bytes on virtual a100
cached@done: 947870720 bytes on virtual a100
peak: 3695748096 bytes on virtual a100
reserved: 3921674240 bytes on virtual a100
process: 4462739456 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:unload-loha on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:unload-loha on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.77">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3735864320 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 3948937216 bytes on virtual a100
cached@done: 975133696 bytes on virtual a100
peak: 3735864320 bytes on virtual a100
reserved: 3948937216 bytes on virtual a100
process: 4490002432 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:delete-loha on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:delete-loha on virtual a100" name="peft 0.22.0, torch 2.16.0" time="3.47">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3753165824 bytes on virtual a100
allocated@done: 2991105024 bytes on virtual a100
reserved@done: 3957325824 bytes on virtual a100
cached@done: 966220800 bytes on virtual a100
peak: 3753165824 bytes on virtual a100
reserved: 3957325824 bytes on virtual a100
process: 4498391040 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-lokr on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-lokr on virtual a100" name="peft 0.22.0, torch 2.16.0" time="2.01">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 7621300224 bytes on virtual a100
allocated@step: 2974639104 bytes on virtual a100
reserved@step: 8355053568 bytes on virtual a100
cached@step: 5380414464 bytes on virtual a100
peak: 7621300224 bytes on virtual a100
reserved: 8355053568 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 8896118784 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:merge-lokr on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:merge-lokr on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.22">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3208922112 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 3286237184 bytes on virtual a100
cached@done: 312433664 bytes on virtual a100
peak: 3208922112 bytes on virtual a100
reserved: 3286237184 bytes on virtual a100
process: 3827302400 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:unload-lokr on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:unload-lokr on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.18">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3295273984 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 3336568832 bytes on virtual a100
cached@done: 362765312 bytes on virtual a100
peak: 3295273984 bytes on virtual a100
reserved: 3336568832 bytes on virtual a100
process: 3877634048 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:delete-lokr on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:delete-lokr on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.99">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3295478784 bytes on virtual a100
allocated@done: 2974008320 bytes on virtual a100
reserved@done: 3336568832 bytes on virtual a100
cached@done: 362560512 bytes on virtual a100
peak: 3295478784 bytes on virtual a100
reserved: 3336568832 bytes on virtual a100
process: 3877634048 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-ia3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-ia3 on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.53">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 6975299584 bytes on virtual a100
allocated@step: 2974442496 bytes on virtual a100
reserved@step: 7809794048 bytes on virtual a100
cached@step: 4835351552 bytes on virtual a100
peak: 6975299584 bytes on virtual a100
reserved: 7809794048 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 8350859264 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:merge-ia3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:merge-ia3 on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.02">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3326338048 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 3437232128 bytes on virtual a100
cached@done: 463428608 bytes on virtual a100
peak: 3326338048 bytes on virtual a100
reserved: 3437232128 bytes on virtual a100
process: 3978297344 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-adalora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-adalora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="2.22">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 7081536512 bytes on virtual a100
allocated@step: 2986024960 bytes on virtual a100
reserved@step: 7828668416 bytes on virtual a100
cached@step: 4842643456 bytes on virtual a100
peak: 7081536512 bytes on virtual a100
reserved: 7828668416 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 8369733632 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:merge-adalora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:merge-adalora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.58">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3447307776 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 3611295744 bytes on virtual a100
cached@done: 637492224 bytes on virtual a100
peak: 3447307776 bytes on virtual a100
reserved: 3611295744 bytes on virtual a100
process: 4152360960 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-vera on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-vera on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.43">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 6880565248 bytes on virtual a100
allocated@step: 2993013760 bytes on virtual a100
reserved@step: 7742685184 bytes on virtual a100
cached@step: 4749671424 bytes on virtual a100
peak: 6880565248 bytes on virtual a100
reserved: 7742685184 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 8283750400 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:merge-vera on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:merge-vera on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.17">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3255032832 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 3321888768 bytes on virtual a100
cached@done: 348085248 bytes on virtual a100
peak: 3255032832 bytes on virtual a100
reserved: 3321888768 bytes on virtual a100
process: 3862953984 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-oft on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-oft on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.60">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 7099518976 bytes on virtual a100
allocated@step: 2985042944 bytes on virtual a100
reserved@step: 8050966528 bytes on virtual a100
cached@step: 5065923584 bytes on virtual a100
peak: 7099518976 bytes on virtual a100
reserved: 8050966528 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 8592031744 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:merge-oft on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:merge-oft on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.60">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 6279931392 bytes on virtual a100
allocated@done: 2973803520 bytes on virtual a100
reserved@done: 6970933248 bytes on virtual a100
cached@done: 3997129728 bytes on virtual a100
peak: 6279931392 bytes on virtual a100
reserved: 6970933248 bytes on virtual a100
process: 7511998464 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-prompt_tuning on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-prompt_tuning on virtual a100" name="peft 0.22.0, torch 2.16.0" time="0.79">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 6792805376 bytes on virtual a100
allocated@step: 2975917056 bytes on virtual a100
reserved@step: 7535067136 bytes on virtual a100
cached@step: 4559150080 bytes on virtual a100
peak: 6792805376 bytes on virtual a100
reserved: 7535067136 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 8076132352 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-prefix_tuning on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-prefix_tuning on virtual a100" name="peft 0.22.0, torch 2.16.0" time="0.96">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 6767866368 bytes on virtual a100
allocated@step: 2975917056 bytes on virtual a100
reserved@step: 7526678528 bytes on virtual a100
cached@step: 4550761472 bytes on virtual a100
peak: 6767866368 bytes on virtual a100
reserved: 7526678528 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 8067743744 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-p_tuning on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-p_tuning on virtual a100" name="peft 0.22.0, torch 2.16.0" time="1.07">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 6906911744 bytes on virtual a100
allocated@step: 3127010304 bytes on virtual a100
reserved@step: 7570718720 bytes on virtual a100
cached@step: 4443708416 bytes on virtual a100
peak: 6906911744 bytes on virtual a100
reserved: 7570718720 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 8111783936 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-lora-modules_to_save on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-lora-modules_to_save on virtual a100" name="peft 0.22.0, torch 2.16.0" time="2.23">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@step: 10639470592 bytes on virtual a100
allocated@step: 7347954688 bytes on virtual a100
reserved@step: 11406409728 bytes on virtual a100
cached@step: 4058979328 bytes on virtual a100
peak: 10639470592 bytes on virtual a100
reserved: 11406409728 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 11947474944 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:tune-qlora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:tune-qlora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="9.77">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 246946816 bytes on virtual a100
peak@step: 7753303040 bytes on virtual a100
allocated@step: 4514750464 bytes on virtual a100
reserved@step: 9755951104 bytes on virtual a100
cached@step: 5241200640 bytes on virtual a100
peak: 7753303040 bytes on virtual a100
reserved: 9755951104 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 10297016320 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:merge-qlora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:merge-qlora on virtual a100" name="peft 0.22.0, torch 2.16.0" time="9.63">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 246422528 bytes on virtual a100
peak@done: 5500395520 bytes on virtual a100
allocated@done: 4449198080 bytes on virtual a100
reserved@done: 6570377216 bytes on virtual a100
cached@done: 2121179136 bytes on virtual a100
peak: 5500395520 bytes on virtual a100
reserved: 6677331968 bytes on virtual a100
process: 7218397184 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-sft on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-sft on virtual a100" name="trl 1.20.0, torch 2.16.0" time="4.66">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 654860288 bytes on virtual a100
peak@step: 4611462144 bytes on virtual a100
allocated@step: 2618382336 bytes on virtual a100
reserved@step: 5270142976 bytes on virtual a100
cached@step: 2651760640 bytes on virtual a100
peak: 4611462144 bytes on virtual a100
reserved: 5270142976 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 5811208192 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-sft-checkpointing on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-sft-checkpointing on virtual a100" name="trl 1.20.0, torch 2.16.0" time="5.11">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 654860288 bytes on virtual a100
peak@step: 3740026368 bytes on virtual a100
allocated@step: 2617703424 bytes on virtual a100
reserved@step: 4429185024 bytes on virtual a100
cached@step: 1811481600 bytes on virtual a100
peak: 3740026368 bytes on virtual a100
reserved: 4429185024 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 4970250240 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-sft-completions on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-sft-completions on virtual a100" name="trl 1.20.0, torch 2.16.0" time="2.19">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 654860288 bytes on virtual a100
peak@step: 4451959808 bytes on virtual a100
allocated@step: 2618382336 bytes on virtual a100
reserved@step: 5253365760 bytes on virtual a100
cached@step: 2634983424 bytes on virtual a100
peak: 4451959808 bytes on virtual a100
reserved: 5253365760 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 5794430976 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-sft-packing on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-sft-packing on virtual a100" name="trl 1.20.0, torch 2.16.0" time="2.65">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 654860288 bytes on virtual a100
peak@step: 5638501376 bytes on virtual a100
allocated@step: 2617833984 bytes on virtual a100
reserved@step: 6366953472 bytes on virtual a100
cached@step: 3749119488 bytes on virtual a100
peak: 5638501376 bytes on virtual a100
reserved: 6366953472 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 6908018688 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-dpo on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-dpo on virtual a100" name="trl 1.20.0, torch 2.16.0" time="4.36">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 1309720576 bytes on virtual a100
peak@step: 6174822912 bytes on virtual a100
allocated@step: 3272659968 bytes on virtual a100
reserved@step: 6792675328 bytes on virtual a100
cached@step: 3520015360 bytes on virtual a100
peak: 6174822912 bytes on virtual a100
reserved: 6792675328 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 7333740544 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-dpo-precomputed on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-dpo-precomputed on virtual a100" name="trl 1.20.0, torch 2.16.0" time="15.88">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 1309720576 bytes on virtual a100
peak@step: 6174823936 bytes on virtual a100
allocated@step: 3272660992 bytes on virtual a100
reserved@step: 6499074048 bytes on virtual a100
cached@step: 3226413056 bytes on virtual a100
peak: 6174823936 bytes on virtual a100
reserved: 6499074048 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 7040139264 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-kto on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-kto on virtual a100" name="trl 1.20.0, torch 2.16.0" time="4.04">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 1309720576 bytes on virtual a100
peak@step: 5103457280 bytes on virtual a100
allocated@step: 3274247168 bytes on virtual a100
reserved@step: 5758779392 bytes on virtual a100
cached@step: 2484532224 bytes on virtual a100
peak: 5103457280 bytes on virtual a100
reserved: 5758779392 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 6299844608 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-grpo on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-grpo on virtual a100" name="trl 1.20.0, torch 2.16.0" time="7.84">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 654860288 bytes on virtual a100
peak@step: 3823997440 bytes on virtual a100
allocated@step: 2622767616 bytes on virtual a100
reserved@step: 4475322368 bytes on virtual a100
cached@step: 1852611072 bytes on virtual a100
peak: 3823997440 bytes on virtual a100
reserved: 4475322368 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 5016387584 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-rloo on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-rloo on virtual a100" name="trl 1.20.0, torch 2.16.0" time="6.36">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 654860288 bytes on virtual a100
peak@step: 3823997440 bytes on virtual a100
allocated@step: 2622767616 bytes on virtual a100
reserved@step: 4475322368 bytes on virtual a100
cached@step: 1852611072 bytes on virtual a100
peak: 3823997440 bytes on virtual a100
reserved: 4475322368 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 5016387584 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-reward on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-reward on virtual a100" name="trl 1.20.0, torch 2.16.0" time="1.38">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 654863360 bytes on virtual a100
peak@step: 4107197440 bytes on virtual a100
allocated@step: 2619581952 bytes on virtual a100
reserved@step: 5052039168 bytes on virtual a100
cached@step: 2432457216 bytes on virtual a100
peak: 4107197440 bytes on virtual a100
reserved: 5052039168 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 5593104384 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-sft-lora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-sft-lora on virtual a100" name="trl 1.20.0, torch 2.16.0" time="3.71">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 660135936 bytes on virtual a100
peak@step: 1936915456 bytes on virtual a100
allocated@step: 676063232 bytes on virtual a100
reserved@step: 2246049792 bytes on virtual a100
cached@step: 1569986560 bytes on virtual a100
peak: 1936915456 bytes on virtual a100
reserved: 2246049792 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 2787115008 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-dpo-lora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-dpo-lora on virtual a100" name="trl 1.20.0, torch 2.16.0" time="4.35">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 660135936 bytes on virtual a100
peak@step: 3143656960 bytes on virtual a100
allocated@step: 676159488 bytes on virtual a100
reserved@step: 3416260608 bytes on virtual a100
cached@step: 2740101120 bytes on virtual a100
peak: 3143656960 bytes on virtual a100
reserved: 3416260608 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 3957325824 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-kto-lora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-kto-lora on virtual a100" name="trl 1.20.0, torch 2.16.0" time="3.96">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 660135936 bytes on virtual a100
peak@step: 1908701184 bytes on virtual a100
allocated@step: 676161536 bytes on virtual a100
reserved@step: 2424307712 bytes on virtual a100
cached@step: 1748146176 bytes on virtual a100
peak: 1908701184 bytes on virtual a100
reserved: 2424307712 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 2965372928 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:trl-grpo-lora on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:trl-grpo-lora on virtual a100" name="trl 1.20.0, torch 2.16.0" time="4.16">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 660135936 bytes on virtual a100
peak@step: 1283836416 bytes on virtual a100
allocated@step: 675999744 bytes on virtual a100
reserved@step: 1430257664 bytes on virtual a100
cached@step: 754257920 bytes on virtual a100
peak: 1283836416 bytes on virtual a100
reserved: 1430257664 bytes on virtual a100
per_step: 0 bytes on virtual a100
process: 1971322880 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:pipeline-stable_diffusion on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:pipeline-stable_diffusion on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="5.45">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 1868246016 bytes on virtual a100
reserved: 1992294400 bytes on virtual a100
process: 2533359616 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:offload-stable_diffusion on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:offload-stable_diffusion on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="7.15">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 1697272320 bytes on virtual a100
allocated@done: 512 bytes on virtual a100
reserved@done: 8388608 bytes on virtual a100
cached@done: 8388096 bytes on virtual a100
peak: 1697272320 bytes on virtual a100
reserved: 1830813696 bytes on virtual a100
process: 2371878912 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:lora-stable_diffusion on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:lora-stable_diffusion on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="8.69">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 1880452096 bytes on virtual a100
allocated@done: 1340780544 bytes on virtual a100
reserved@done: 2109734912 bytes on virtual a100
cached@done: 768954368 bytes on virtual a100
peak: 1880452096 bytes on virtual a100
reserved: 2109734912 bytes on virtual a100
process: 2650800128 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:pipeline-stable_diffusion_xl on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:pipeline-stable_diffusion_xl on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="6.12">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 1376421888 bytes on virtual a100
reserved: 1616904192 bytes on virtual a100
process: 2157969408 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:offload-stable_diffusion_xl on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:offload-stable_diffusion_xl on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="5.78">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 1204121088 bytes on virtual a100
allocated@done: 512 bytes on virtual a100
reserved@done: 8388608 bytes on virtual a100
cached@done: 8388096 bytes on virtual a100
peak: 1204121088 bytes on virtual a100
reserved: 1451229184 bytes on virtual a100
process: 1992294400 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:lora-stable_diffusion_xl on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:lora-stable_diffusion_xl on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="6.34">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 1389103104 bytes on virtual a100
allocated@done: 1053927936 bytes on virtual a100
reserved@done: 1629487104 bytes on virtual a100
cached@done: 575559168 bytes on virtual a100
peak: 1389103104 bytes on virtual a100
reserved: 1629487104 bytes on virtual a100
process: 2170552320 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:pipeline-stable_diffusion_3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:pipeline-stable_diffusion_3 on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="3.00">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 874825216 bytes on virtual a100
reserved: 1021313024 bytes on virtual a100
process: 1562378240 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:offload-stable_diffusion_3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:offload-stable_diffusion_3 on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="3.04">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 698146304 bytes on virtual a100
allocated@done: 1024 bytes on virtual a100
reserved@done: 29360128 bytes on virtual a100
cached@done: 29359104 bytes on virtual a100
peak: 698146304 bytes on virtual a100
reserved: 924844032 bytes on virtual a100
process: 1465909248 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:sequential-stable_diffusion_3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:sequential-stable_diffusion_3 on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="3.14">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 29360128 bytes on virtual a100
peak@done: 376822784 bytes on virtual a100
allocated@done: 29361152 bytes on virtual a100
reserved@done: 83886080 bytes on virtual a100
cached@done: 54524928 bytes on virtual a100
peak: 376822784 bytes on virtual a100
reserved: 438304768 bytes on virtual a100
process: 979369984 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:lora-stable_diffusion_3 on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:lora-stable_diffusion_3 on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="4.34">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 877235712 bytes on virtual a100
allocated@done: 527363584 bytes on virtual a100
reserved@done: 1094713344 bytes on virtual a100
cached@done: 567349760 bytes on virtual a100
peak: 877235712 bytes on virtual a100
reserved: 1094713344 bytes on virtual a100
process: 1635778560 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:pipeline-flux on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:pipeline-flux on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="2.15">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 1354347008 bytes on virtual a100
peak: 2023041536 bytes on virtual a100
reserved: 2642411520 bytes on virtual a100
process: 3183476736 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:offload-flux on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:offload-flux on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="1.21">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 1849358848 bytes on virtual a100
allocated@done: 1024 bytes on virtual a100
reserved@done: 25165824 bytes on virtual a100
cached@done: 25164800 bytes on virtual a100
peak: 1849358848 bytes on virtual a100
reserved: 2468347904 bytes on virtual a100
process: 3009413120 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:sequential-flux on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:sequential-flux on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="1.45">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 503930880 bytes on virtual a100
allocated@done: 1024 bytes on virtual a100
reserved@done: 81788928 bytes on virtual a100
cached@done: 81787904 bytes on virtual a100
peak: 503930880 bytes on virtual a100
reserved: 784334848 bytes on virtual a100
process: 1325400064 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:lora-flux on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:lora-flux on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="3.30">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 1354347008 bytes on virtual a100
peak@done: 2030119424 bytes on virtual a100
allocated@done: 1527506432 bytes on virtual a100
reserved@done: 2675965952 bytes on virtual a100
cached@done: 1148459520 bytes on virtual a100
peak: 2030119424 bytes on virtual a100
reserved: 2675965952 bytes on virtual a100
process: 3217031168 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:pipeline-wan on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:pipeline-wan on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="3.14">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 1875735040 bytes on virtual a100
peak: 3747000832 bytes on virtual a100
reserved: 4775215104 bytes on virtual a100
process: 5316280320 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:offload-wan on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:offload-wan on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="1.33">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 3491842560 bytes on virtual a100
allocated@done: 1024 bytes on virtual a100
reserved@done: 44040192 bytes on virtual a100
cached@done: 44039168 bytes on virtual a100
peak: 3491842560 bytes on virtual a100
reserved: 4510973952 bytes on virtual a100
process: 5052039168 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:sequential-wan on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:sequential-wan on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="2.22">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 524288 bytes on virtual a100
peak@done: 1616674816 bytes on virtual a100
allocated@done: 525312 bytes on virtual a100
reserved@done: 190840832 bytes on virtual a100
cached@done: 190315520 bytes on virtual a100
peak: 1616674816 bytes on virtual a100
reserved: 2000683008 bytes on virtual a100
process: 2541748224 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:lora-wan on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:lora-wan on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="3.72">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 1875735040 bytes on virtual a100
peak@done: 3762729472 bytes on virtual a100
allocated@done: 2130166272 bytes on virtual a100
reserved@done: 4666163200 bytes on virtual a100
cached@done: 2535996928 bytes on virtual a100
peak: 3762729472 bytes on virtual a100
reserved: 4666163200 bytes on virtual a100
process: 5207228416 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:pipeline-qwenimage on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:pipeline-qwenimage on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="2.48">
      <system-out>residual: 7995392 bytes on virtual a100
uncollected: 1441947136 bytes on virtual a100
peak: 2098213376 bytes on virtual a100
reserved: 2308964352 bytes on virtual a100
process: 2850029568 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:offload-qwenimage on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:offload-qwenimage on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="1.40">
      <system-out>residual: 6291456 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 1841014272 bytes on virtual a100
allocated@done: 6292480 bytes on virtual a100
reserved@done: 25165824 bytes on virtual a100
cached@done: 18873344 bytes on virtual a100
peak: 1841014272 bytes on virtual a100
reserved: 2042626048 bytes on virtual a100
process: 2583691264 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:pipeline-cogvideo on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:pipeline-cogvideo on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="2.91">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 277682176 bytes on virtual a100
peak: 1208838656 bytes on virtual a100
reserved: 1499463680 bytes on virtual a100
process: 2040528896 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:offload-cogvideo on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:offload-cogvideo on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="3.55">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 941234176 bytes on virtual a100
allocated@done: 512 bytes on virtual a100
reserved@done: 75497472 bytes on virtual a100
cached@done: 75496960 bytes on virtual a100
peak: 941234176 bytes on virtual a100
reserved: 1237319680 bytes on virtual a100
process: 1778384896 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:pipeline-ltx on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:pipeline-ltx on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="2.56">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 354660864 bytes on virtual a100
peak: 1994344960 bytes on virtual a100
reserved: 2550136832 bytes on virtual a100
process: 3091202048 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:offload-ltx on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:offload-ltx on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="2.49">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak@done: 1353096704 bytes on virtual a100
allocated@done: 1024 bytes on virtual a100
reserved@done: 127926272 bytes on virtual a100
cached@done: 127925248 bytes on virtual a100
peak: 1353096704 bytes on virtual a100
reserved: 1941962752 bytes on virtual a100
process: 2483027968 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:vae-kl on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:vae-kl on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="1.75">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 3406928896 bytes on virtual a100
reserved: 5702156288 bytes on virtual a100
process: 6243221504 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:vae-kl-tiled on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:vae-kl-tiled on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="2.58">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 812636672 bytes on virtual a100
reserved: 1172307968 bytes on virtual a100
process: 1713373184 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:vae-kl-sliced on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:vae-kl-sliced on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="2.14">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 2734305280 bytes on virtual a100
reserved: 4037017600 bytes on virtual a100
process: 4578082816 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:vae-wan on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:vae-wan on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="2.91">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 4783085056 bytes on virtual a100
reserved: 6652166144 bytes on virtual a100
process: 7193231360 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:vae-qwenimage on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:vae-qwenimage on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="2.94">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 4691769856 bytes on virtual a100
reserved: 5184159744 bytes on virtual a100
process: 5725224960 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:vae-cogvideox on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:vae-cogvideox on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="3.23">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 12645997568 bytes on virtual a100
reserved: 18519949312 bytes on virtual a100
process: 19061014528 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:vae-ltx on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:vae-ltx on virtual a100" name="diffusers 0.43.0, torch 2.16.0" time="2.85">
      <system-out>residual: 0 bytes on virtual a100
uncollected: 0 bytes on virtual a100
peak: 1886788096 bytes on virtual a100
reserved: 2877292544 bytes on virtual a100
process: 3418357760 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:finetune-sdxl on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:finetune-sdxl on virtual a100" name="sd-scripts v0.10.1, torch 2.16.0" time="45.92">
      <system-out>peak@step: 27753571328 bytes on virtual a100
allocated@step: 22552135680 bytes on virtual a100
reserved@step: 29548871680 bytes on virtual a100
cached@step: 6996736000 bytes on virtual a100
peak: 27753571328 bytes on virtual a100
reserved: 29548871680 bytes on virtual a100
process: 30089936896 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:finetune-sdxl-2gpu on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:finetune-sdxl-2gpu on virtual a100" name="sd-scripts v0.10.1, torch 2.16.0" time="47.37">
      <system-out>peak@step: 32875349504 bytes on virtual a100
allocated@step: 27665798144 bytes on virtual a100
reserved@step: 34288435200 bytes on virtual a100
cached@step: 6622637056 bytes on virtual a100
peak: 32875349504 bytes on virtual a100
reserved: 34288435200 bytes on virtual a100
process: 34829500416 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:network-sdxl on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:network-sdxl on virtual a100" name="sd-scripts v0.10.1, torch 2.16.0" time="57.51">
      <system-out>peak@step: 16865791488 bytes on virtual a100
allocated@step: 8261143040 bytes on virtual a100
reserved@step: 17339252736 bytes on virtual a100
cached@step: 9078109696 bytes on virtual a100
peak: 16865791488 bytes on virtual a100
reserved: 17339252736 bytes on virtual a100
process: 17880317952 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="survey:network-sdxl-2gpu on virtual a100" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="survey:network-sdxl-2gpu on virtual a100" name="sd-scripts v0.10.1, torch 2.16.0" time="74.62">
      <system-out>peak@step: 17206513664 bytes on virtual a100
allocated@step: 8601668608 bytes on virtual a100
reserved@step: 17683185664 bytes on virtual a100
cached@step: 9081517056 bytes on virtual a100
peak: 17206513664 bytes on virtual a100
reserved: 17683185664 bytes on virtual a100
process: 18224250880 bytes on virtual a100</system-out>
    </testcase>
  </testsuite>
  <testsuite name="regressions" tests="8" failures="7" errors="0" skipped="0">
    <testcase classname="regressions" name="transformers 5.21.0: peak GPU memory of survey:train-gemma2 rises by 7.87 GiB" time="0.00">
      <failure message="On a virtual a100, in survey:train-gemma2, peak memory is 7.87 GiB higher on transformers 5.21.0 than on 5.20.2." />
    </testcase>
    <testcase classname="regressions" name="transformers 5.0.0: peak GPU memory of survey:generate-mixtral rises by 1.99 GiB" time="0.00">
      <failure message="On a virtual a100, in survey:generate-mixtral, peak memory is 1.99 GiB higher on transformers 5.0.0 than on 4.57.6." />
    </testcase>
    <testcase classname="regressions" name="transformers 5.0.0: peak GPU memory of survey:load16-mixtral rises by 1.71 GiB" time="0.00">
      <failure message="On a virtual a100, in survey:load16-mixtral, peak memory is 1.71 GiB higher on transformers 5.0.0 than on 4.57.6." />
    </testcase>
    <testcase classname="regressions" name="trl 1.15.0: peak GPU memory of survey:trl-sft-packing rises by 296.0 MiB" time="0.00">
      <failure message="On a virtual a100, in survey:trl-sft-packing, peak memory is 296.0 MiB higher on trl 1.15.0 than on 1.14.2." />
    </testcase>
    <testcase classname="regressions" name="transformers 5.20.0: peak GPU memory of survey:generate-phi3 rises by 192.9 MiB" time="0.00">
      <failure message="On a virtual a100, in survey:generate-phi3, peak memory is 192.9 MiB higher on transformers 5.20.0 than on 5.19.0." />
    </testcase>
    <testcase classname="regressions" name="peft 0.21.0: peak GPU memory of survey:merge-dora rises by 112.0 MiB" time="0.00">
      <failure message="On a virtual a100, in survey:merge-dora, peak memory is 112.0 MiB higher on peft 0.21.0 than on 0.20.0." />
    </testcase>
    <testcase classname="regressions" name="transformers 5.20.1: peak GPU memory of survey:generate-qwen3_vl rises by 82.0 MiB" time="0.00">
      <failure message="On a virtual a100, in survey:generate-qwen3_vl, peak memory is 82.0 MiB higher on transformers 5.20.1 than on 4.57.6, a drift with no single step to blame." />
    </testcase>
    <testcase classname="regressions" name="the matrix was measured" time="0.00" />
  </testsuite>
</testsuites>
