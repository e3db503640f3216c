# Only what `make setup` needs in order to run, and the tools that it leaves to you.
FROM debian:12

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates gdb git graphviz make sudo \
    && useradd --create-home --shell /bin/bash student \
    && echo 'student ALL=(root) NOPASSWD: ALL' >/etc/sudoers.d/student

ENV LANG=C.UTF-8
