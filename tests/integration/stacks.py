"""The shapes of ten popular self-hosted stacks, on a stand-in image. Every value is made up."""

import json

SECRETS = A, B, C = ("q7Lm-Zx81-0042", "c0rrect-h0rse-77", "9f8e7d6c5b4a39281706")
SOCKET = "/var/run/docker.sock:/var/run/docker.sock:ro"


class Stack:
    """`config` is where the app has ./config/app.conf. `settings` are variables that must stay readable."""

    def __init__(self, config, volumes, settings, secret_variables, refusal=None, **service):
        self.config, self.settings, self.refusal = config, settings, refusal
        self.service = {"volumes": volumes, "environment": settings + secret_variables, **service}

    def write(self, folder):
        # As many an entrypoint does, it prints its variables.
        usual = {
            "image": "busybox",
            "command": ["sh", "-c", "env; echo ready; exec sleep 999"],
            "stop_signal": "KILL",
        }
        services = {"app": {**usual, "labels": ["sandbox.enabled=true"], **self.service}}
        if self.service.get("network_mode") == "service:vpn":
            services["vpn"] = {**usual, "cap_add": ["NET_ADMIN"]}
        shared = {"volumes": {"data": {}}, "secrets": {"password": {"file": "secret.txt"}}}
        networks = {"front": {}, "back": {"internal": True}}
        (folder / "compose.yaml").write_text(
            json.dumps({"services": services, "networks": networks, **shared})
        )
        return folder / "compose.yaml"


STACKS = {
    "nextcloud": Stack(
        "/var/www/html/config/app.conf",
        ["data:/var/www/html", "./config:/var/www/html/config"],
        ["MYSQL_HOST=db", "MYSQL_PASSWORD_FILE=/run/secrets/password"],
        [f"NEXTCLOUD_ADMIN_PASSWORD={A}", f"REDIS_HOST_PASSWORD={B}"],
        secrets=["password"],
        networks=["front", "back"],
    ),
    "immich": Stack(
        "/config/app.conf",
        ["./library:/usr/src/app/upload", "./config:/config:ro", "./secret.txt:/etc/localtime:ro"],
        ["DB_USERNAME=postgres", "DB_HOSTNAME=database"],
        [f"DB_PASSWORD={A}", f"DB_URL=postgresql://postgres:{B}@database/immich"],
    ),
    "home-assistant": Stack(
        "/config/app.conf",
        ["./config:/config"],
        ["TZ=Europe/Oslo"],
        [f"SUPERVISOR_TOKEN={C}"],
        refusal="host's network",
        network_mode="host",
        privileged=True,
    ),
    "jellyfin": Stack(
        "/config/app.conf",
        ["./config:/config", "data:/cache", "./media:/media:ro"],
        ["JELLYFIN_PublishedServerUrl=http://media.test"],
        [],
        user="1000:1000",
        group_add=["44"],
        devices=["/dev/null:/dev/render"],
    ),
    "traefik": Stack(
        "/etc/traefik/traefik.yml",
        [SOCKET, "./config/app.conf:/etc/traefik/traefik.yml:ro", "data:/letsencrypt"],
        ["CF_API_EMAIL=ops@example.com"],
        [f"CF_DNS_API_TOKEN={C}"],
        security_opt=["no-new-privileges:true"],
        networks=["front"],
    ),
    "vaultwarden": Stack(
        "/data/app.conf",
        ["./config:/data"],
        ["SIGNUPS_ALLOWED=false", "PASSWORD_ITERATIONS=600000"],
        [f"ADMIN_TOKEN={C}", f"SMTP_PASSWORD={A}"],
        read_only=True,
        tmpfs=["/tmp"],
        cap_drop=["ALL"],
    ),
    "gitea": Stack(
        "/data/gitea/conf/app.conf",
        ["data:/data", "./config:/data/gitea/conf"],
        ["USER_UID=1000", "GITEA__database__HOST=db:5432"],
        [f"GITEA__database__PASSWD={A}", f"GITEA__security__INTERNAL_TOKEN={C}"],
        networks=["back"],
    ),
    "paperless": Stack(
        "/usr/src/paperless/config/app.conf",
        ["./:/usr/src/paperless", "./config:/usr/src/paperless/config", "data:/usr/src/paperless/data"],
        ["PAPERLESS_DBHOST=db", "PAPERLESS_TOKEN_TIMEOUT=5000"],
        [f"PAPERLESS_SECRET_KEY={C}", f"PAPERLESS_DBPASS={A}", f"PAPERLESS_REDIS=redis://:{B}@broker"],
    ),
    "qbittorrent": Stack(
        "/config/app.conf",
        ["./config:/config", "./downloads:/downloads"],
        ["PUID=1000", "WEBUI_PORT=8080"],
        [f"WIREGUARD_PRIVATE_KEY={C}"],
        network_mode="service:vpn",
    ),
    "grafana": Stack(
        "/etc/grafana/provisioning/app.conf",
        ["data:/var/lib/grafana", "./config:/etc/grafana/provisioning:ro"],
        ["GF_AUTH_ANONYMOUS_ENABLED=true", "GF_AUTH_GENERIC_OAUTH_TOKEN_URL=https://id.test/token"],
        [f"GF_SECURITY_ADMIN_PASSWORD={A}", f"ALERTS=https://hooks.slack.com/services/T000/B000/{C}"],
        user="472",
    ),
}
