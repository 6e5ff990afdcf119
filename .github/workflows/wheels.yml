name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # The core uses GCC's vector extension, which Microsoft's compiler lacks.
      - name: Install Clang and MinGW-w64
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          C:\msys64\usr\bin\pacman.exe -Sy --noconfirm mingw-w64-clang-x86_64-clang mingw-w64-clang-x86_64-llvm-openmp
          Add-Content $env:GITHUB_PATH C:\msys64\clang64\bin

      # The settings are in pyproject.toml.
      - run: pipx run "cibuildwheel==4.*" --output-dir wheelhouse

      - uses: actions/upload-artifact@v5
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl
