# Exported by ai-rocm. The next export replaces this file.
# Packages for win-64, ROCm 10.0.0, gfx1100
# Install: conda-lock install --name NAME conda-lock.yml
# Install: micromamba create --name NAME --file conda-lock.yml
# A sample: its python is made up, and hashed as a file that holds its own name.
version: 1
metadata:
  content_hash:
    win-64: '5061aca6cde55c0edf257e1a6726716af75d3999e60844006c9462742a5d672d'
  channels:
  - url: main-channel
    used_env_vars: []
  platforms:
  - win-64
  sources:
  - ai-rocm
  custom_metadata:
    created_by: ai-rocm 0.1.0
    ai-rocm.format: '1'
    ai-rocm.backend: rocm
    ai-rocm.rocm: '10.0.0'
    ai-rocm.gfx: gfx1100
    ai-rocm.file.python-3.12.1-h0_7.conda: '{"size": 24}'
    ai-rocm.file.torch-2.13.0+rocm10.0.0-cp312-cp312-win_amd64.whl: '{"depends": ["rocm[libraries]==10.0.0"]}'
package:
- name: python
  version: '3.12.1'
  manager: conda
  platform: win-64
  dependencies: {}
  url: https://conda.example.invalid/main-channel/win-64/python-3.12.1-h0_7.conda
  hash:
    md5: b890959ed02d6c597c0dc70cee0aaafa
    sha256: c4f32e589b50a8f5ae9f85cff7163e2d98c3c248e32d87fe010ff1a6b4a2e055
  category: main
  optional: false
- name: torch
  version: '2.13.0+rocm10.0.0'
  manager: pip
  platform: win-64
  dependencies:
    rocm: '==10.0.0'
  url: https://stable.repo.amd.com/rocm/pytorch/whl-next/torch/torch-2.13.0%2Brocm10.0.0-cp312-cp312-win_amd64.whl
  hash: {}
  category: main
  optional: false
