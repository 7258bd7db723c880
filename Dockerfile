FROM python:3.12.14-slim-trixie AS base

# Some dependencies have no wheel on some platforms, so this stage has a compiler and the image does not.
FROM base AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN python -m venv /opt/tygel && /opt/tygel/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM base
RUN useradd --uid 10001 --user-group --no-create-home tygel && install -d -o tygel -g tygel -m 700 /var/lib/tygel
COPY --from=build /opt/tygel /opt/tygel
ENV PATH=/opt/tygel/bin:$PATH PYTHONUNBUFFERED=1 TYGEL_DATA=/var/lib/tygel TYGEL_LISTEN=0.0.0.0:8750
USER 10001:10001
WORKDIR /var/lib/tygel
EXPOSE 8750
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8750/readyz', timeout=4)"]
ENTRYPOINT ["tygel"]
CMD ["serve"]
