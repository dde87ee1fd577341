FROM python:3.12-slim

WORKDIR /opt/kgvqa
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir . \
    && useradd --create-home --uid 1000 kgvqa \
    && install --directory --owner kgvqa /var/lib/kgvqa /data

USER kgvqa
WORKDIR /var/lib/kgvqa
ENV KGVQA_WORKSPACE=/var/lib/kgvqa/workspace HF_HOME=/var/lib/kgvqa/models
VOLUME /var/lib/kgvqa
ENTRYPOINT ["kgvqa"]
CMD ["--help"]
