# docker build -f packaging/docker/Dockerfile -t agenttrace .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN packaging/docker/make-root /image

FROM scratch
# Copying the root as a whole keeps the mode of /tmp, where long lists of failures wait.
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/agenttrace"]
