# Adds the shipped agents to an image that has a project's tools. build.sh gives it its context.
ARG BASE
FROM $BASE
COPY micromamba ca.pem install.sh /tmp/setup/
ARG AGENTS
RUN PATH=/tmp/setup:$PATH SSL_CERT_FILE=/tmp/setup/ca.pem sh /tmp/setup/install.sh /opt/agents $AGENTS
ENV PATH=$PATH:/opt/agents/bin
