# docker compose -f deploy/compose.yaml up --build
services:
  logitserve:
    build: ..
    image: logitserve
    command: ["serve", "${MODEL:-iris}"]
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - ../model_store:/model_store:ro
    environment:
      - LOGITSERVE_API_KEY
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    cpus: 2
    mem_limit: 1g
    stop_grace_period: 30s
    restart: unless-stopped
