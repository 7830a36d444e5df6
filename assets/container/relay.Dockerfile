# The compiler stays behind in the first stage.
ARG BASE
FROM $BASE AS compiler
LABEL safedev.scaffolding=1
# Where a box will find the host's certificates, and so where the image's links lead.
COPY script.sh certificates.pem /run/safedev/provided/
RUN sh /run/safedev/provided/script.sh /safedev-relay

FROM $BASE
COPY --from=compiler /safedev-relay /run/safedev/relay
