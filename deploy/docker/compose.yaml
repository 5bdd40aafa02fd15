# A coordinator and three shops with SYNTHETIC customers. It sets itself up, trains and predicts:
#   docker compose -f deploy/docker/compose.yaml up --build
# Every step can run again, so `up` also restarts it. No port is published.
name: smallpool

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  entrypoint: [sh, -ec]

x-coordinator: &coordinator
  <<: *confined
  build: {context: ../.., dockerfile: deploy/docker/Dockerfile, target: coordinator}
  volumes: ["coordinator:/state"]

# Stands in for a shop's own export, and for the operator's private message with its invite.
x-invite: &invite
  <<: *coordinator
  depends_on: {coordinator: {condition: service_healthy}}
  command:
    - |
      [ ! -f /data/invite ] || exit 0
      python -c "
      from smallpool.synthetic import synthetic_customers
      own = synthetic_customers(3, 220).query('shop == \"$$SHOP\"').drop(columns='shop')
      own[:200].to_csv('/data/synthetic-customers.csv', index=False)
      own[200:].drop(columns='churned').to_csv('/data/synthetic-new.csv', index=False)"
      smallpool coordinator invite "$$SHOP" --home /state > /data/invite.part
      mv /data/invite.part /data/invite

x-shop: &shop
  <<: *confined
  build: {context: ../.., dockerfile: deploy/docker/Dockerfile, target: client}
  restart: unless-stopped
  command:
    - |
      smallpool client status --home /state > /dev/null 2>&1 ||
        smallpool client join "$$(cat /data/invite)" --data /data/synthetic-customers.csv --home /state
      exec smallpool client run --home /state
  healthcheck:
    test: [CMD-SHELL, "smallpool client status --json --home /state | grep -q '\"connected\": true'"]
    interval: 30s
    timeout: 30s
    start_period: 120s

services:
  coordinator:
    <<: *coordinator
    restart: unless-stopped
    command:
      - |
        if ! smallpool coordinator status --home /state > /dev/null 2>&1; then
          python -c "
        from smallpool.synthetic import synthetic_customers
        synthetic_customers(3, 300, seed=1).to_csv('/tmp/sample.csv', index=False)"
          smallpool schema draft /tmp/sample.csv --target churned --business shop --out /tmp/schema.toml
          smallpool coordinator init --schema /tmp/schema.toml --address coordinator:7443 --home /state
        fi
        exec smallpool coordinator serve --listen 0.0.0.0:7443 --home /state
    healthcheck:
      test: [CMD-SHELL, "smallpool coordinator health --listen 127.0.0.1:7443 --home /state"]
      interval: 30s
      timeout: 30s
      start_period: 120s

  invite-1:
    <<: *invite
    environment: {SHOP: shop 01}
    volumes: ["coordinator:/state", "data-1:/data"]
  invite-2:
    <<: *invite
    environment: {SHOP: shop 02}
    volumes: ["coordinator:/state", "data-2:/data"]
  invite-3:
    <<: *invite
    environment: {SHOP: shop 03}
    volumes: ["coordinator:/state", "data-3:/data"]

  shop-1:
    <<: *shop
    depends_on: {invite-1: {condition: service_completed_successfully}}
    volumes: ["shop-1:/state", "data-1:/data:ro"]
  shop-2:
    <<: *shop
    depends_on: {invite-2: {condition: service_completed_successfully}}
    volumes: ["shop-2:/state", "data-2:/data:ro"]
  shop-3:
    <<: *shop
    depends_on: {invite-3: {condition: service_completed_successfully}}
    volumes: ["shop-3:/state", "data-3:/data:ro"]

  train:
    <<: *coordinator
    depends_on:
      shop-1: {condition: service_healthy}
      shop-2: {condition: service_healthy}
      shop-3: {condition: service_healthy}
    # Only the first model: a year's privacy budget pays for three trainings, not one for each `up`.
    command:
      - |
        smallpool coordinator status --json --home /state > /tmp/status.json
        grep -q '^  "model_version": null' /tmp/status.json || exit 0
        smallpool coordinator train --home /state

  predict:
    <<: *confined
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile, target: client}
    depends_on: {train: {condition: service_completed_successfully}}
    volumes: ["shop-1:/state", "data-1:/data:ro"]
    command:
      - |
        smallpool client predict /data/synthetic-new.csv --out /tmp/predictions.csv --home /state
        head -n 4 /tmp/predictions.csv

volumes:
  coordinator:
  shop-1:
  shop-2:
  shop-3:
  data-1:
  data-2:
  data-3:
