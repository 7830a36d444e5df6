ARG BASE
FROM $BASE
USER 0
COPY script.sh certificates.pem /safedev-build/
RUN sh /safedev-build/script.sh && rm -r /safedev-build
