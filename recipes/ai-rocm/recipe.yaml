context:
  version: "0.2.0"

package:
  name: ai-rocm
  version: ${{ version }}

source:
  path: ../..
  filter: ["LICENSE", "bootstrap.*", "src/**", "envs/**", "activate.d/**", "deactivate.d/**"]

build:
  noarch: python
  script:
    interpreter: python
    # The very call that bootstrap.py makes for its own copy.
    content: |
      import os, pathlib, sys
      sys.dont_write_bytecode = True
      sys.path.insert(0, "src")
      from ai_rocm.prefix.product import install_product
      install_product(pathlib.Path(os.environ["PREFIX"]), with_data=True)
  python:
    entry_points:
      - ai-rocm = ai_rocm.start.guest:main

requirements:
  host:
    - python 3.12.*
  # No more than a conda environment has anyway: see src/ai_rocm/start/guest.py.
  run:
    - python >=3.10
    - pip
    - packaging

tests:
  - python:
      imports: [ai_rocm, ai_rocm.settings.hook]
      pip_check: true
  - script:
      - python -c "from ai_rocm.version import __version__ as v; assert v == '${{ version }}', v"
      - ai-rocm --version
      - ai-rocm list
      - ai-rocm env --platform win-64 --gfx gfx1100
  - package_contents:
      site_packages:
        - ai_rocm/_data/bootstrap.py
        - ai_rocm/_data/envs/locks/win-64/rocm-10.0.0.json
        - ai_rocm/doctor/errors/gpu.toml

about:
  summary: PyTorch on AMD GPUs from hashed locks
  license: MIT
  license_file: LICENSE
