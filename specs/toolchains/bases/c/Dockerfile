# GCC builds the projects. Clang and its headers are for the static analyzer and its checkers.
FROM debian:12-slim
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates catch2 clang-19 cmake curl g++ gcc git libclang-19-dev \
    libgmock-dev libgtest-dev llvm-19-dev make perl pkg-config python3 zlib1g-dev \
  && rm -rf /var/lib/apt/lists/*
