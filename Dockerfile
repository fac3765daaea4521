# Everything but the program. It comes first, so that `--target tools` compiles nothing.
FROM rust:1-slim-trixie AS tools

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        curl g++ git git-lfs gpg gpg-agent libssl-dev make openssh-client pkg-config \
        python-is-python3 python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
RUN rustup component add clippy rustfmt
RUN python3 -m venv /usr/local/lib/python-tools \
    && /usr/local/lib/python-tools/bin/pip install --no-cache-dir ruff uv \
    && ln -s /usr/local/lib/python-tools/bin/ruff /usr/local/lib/python-tools/bin/uv /usr/local/bin/

# Further toolchains go here: Debian's packages by this argument, others by a RUN line.
ARG PACKAGES=
RUN if [ -n "$PACKAGES" ]; then \
        apt-get update \
        && apt-get install --yes --no-install-recommends $PACKAGES \
        && rm -rf /var/lib/apt/lists/*; \
    fi

# A new volume takes the owner of the folder that it covers.
RUN groupadd --gid 10001 hedgerow \
    && useradd --uid 10001 --gid hedgerow --create-home hedgerow \
    && install -d -o hedgerow -g hedgerow -m 750 /var/lib/hedgerow /run/hedgerow
COPY deploy/launch.sh /usr/local/bin/hedgerow
COPY deploy/make-secrets.sh /usr/local/bin/make-secrets
RUN chmod 755 /usr/local/bin/hedgerow /usr/local/bin/make-secrets
ENV HEDGEROW_HOME=/var/lib/hedgerow LANG=C.UTF-8
USER 10001:10001
WORKDIR /home/hedgerow
ENTRYPOINT ["hedgerow"]
CMD ["--help"]


# The workspace with its code left out. It changes only when a manifest does.
FROM rust:1-slim-trixie AS outline
WORKDIR /source
COPY . .
RUN find . -type f ! -name Cargo.toml ! -name Cargo.lock ! -name lib.rs ! -name main.rs -delete \
    && find . -type d -empty -delete \
    && find . -name '*.rs' -exec truncate --size 0 {} + \
    && echo 'fn main() {}' >services/cli/src/main.rs


FROM rust:1-slim-trixie AS build
WORKDIR /source
COPY --from=outline /source .
RUN cargo build --profile dist --locked --package hedgerow
COPY . .
# Cargo goes by times, and the copies may be older than the outline's build.
RUN find services shared -name '*.rs' -exec touch {} + \
    && cargo build --profile dist --locked --package hedgerow


FROM tools
COPY --from=build /source/target/dist/hedgerow /usr/local/libexec/hedgerow
