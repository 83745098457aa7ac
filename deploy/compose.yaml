# Two gateways behind nginx, on one PostgreSQL. See docs/guides/fleet.md.

x-gateway: &gateway
  build: ..
  environment:
    LEEWAY_CONFIG: /etc/leeway.toml
    LEEWAY_LOG_FORMAT: json
    LEEWAY_STORE: postgres://leeway:${POSTGRES_PASSWORD:?choose a password}@postgres/leeway?sslmode=disable
  volumes:
    - ./leeway.toml:/etc/leeway.toml:ro
    - keys:/home/nonroot
  restart: unless-stopped
  stop_grace_period: 125s
  depends_on: [postgres]

services:
  gateway-1: *gateway
  gateway-2: *gateway

  nginx:
    image: nginx:stable
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:8001:8001"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    restart: unless-stopped
    depends_on: [gateway-1, gateway-2]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: leeway
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    # For workers on this machine.
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["data:/var/lib/postgresql/data"]
    restart: unless-stopped

volumes:
  data:
  keys:
