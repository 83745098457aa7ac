# The gateway. This file is untested: no container engine was at hand where it was written.
#
#   docker build --tag leeway .
#   docker run --publish 127.0.0.1:8000:8000 --stop-timeout 120 leeway

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --profile dist --locked --package leeway-ai-cli

# It has the C library and the root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/dist/leeway /usr/local/bin/leeway
# A published port does not reach the container's loopback.
ENV LEEWAY_LISTEN=0.0.0.0:8000
EXPOSE 8000
ENTRYPOINT ["/usr/local/bin/leeway"]
CMD ["serve"]
