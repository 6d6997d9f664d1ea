// How to point each client at this gateway.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { Copyable } from "../../parts/Copyable";

const GATEWAY = new URL(".", document.baseURI).href.replace(/\/$/, "");
const MCP = `${GATEWAY}/mcp`;

function json(value: object): string {
  return JSON.stringify(value, null, 2);
}

function bearer(key: string): object {
  return { headers: { Authorization: `Bearer ${key}` } };
}

// A file that may be committed gets the key from a variable or a prompt.
function clientsFor(key: string): Record<string, [where: string, setting: string]> {
  return {
    "Claude Code": [
      "Run this:",
      `claude mcp add --transport http sidebox ${MCP} --header "Authorization: Bearer ${key}"`,
    ],
    Cursor: [
      "Put the key in the variable SIDEBOX_KEY, and this in .cursor/mcp.json:",
      json({ mcpServers: { sidebox: { url: MCP, ...bearer("${env:SIDEBOX_KEY}") } } }),
    ],
    "Gemini CLI": [
      "Put the key in the variable SIDEBOX_KEY, and this in ~/.gemini/settings.json:",
      json({ mcpServers: { sidebox: { httpUrl: MCP, ...bearer("${SIDEBOX_KEY}") } } }),
    ],
    "VS Code": [
      "Put this in .vscode/mcp.json. VS Code then asks for the key:",
      json({
        inputs: [{ type: "promptString", id: "key", description: "sidebox key", password: true }],
        servers: { sidebox: { type: "http", url: MCP, ...bearer("${input:key}") } },
      }),
    ],
    Codex: [
      "Put the key in the variable SIDEBOX_KEY, and this in ~/.codex/config.toml:",
      `[mcp_servers.sidebox]\nurl = "${MCP}"\nbearer_token_env_var = "SIDEBOX_KEY"`,
    ],
    "Claude Desktop": [
      "Put this in its configuration. It suits any client that only speaks stdio:",
      json({
        mcpServers: {
          sidebox: { command: "sidebox", args: ["mcp"], env: { SIDEBOX_KEY: key, SIDEBOX_URL: GATEWAY } },
        },
      }),
    ],
    Terminal: ["Run this, and then sidebox status:", `export SIDEBOX_URL=${GATEWAY} SIDEBOX_KEY=${key}`],
  };
}

export function Connect({ secret = "KEY" }: { secret?: string }): JSX.Element {
  const clients = clientsFor(secret);
  const [chosen, setChosen] = useState("Claude Code");
  const [where, setting = ""] = clients[chosen] ?? [];
  return (
    <>
      <div class="actions">
        <select aria-label="Client" value={chosen} onChange={(event) => setChosen(event.currentTarget.value)}>
          {Object.keys(clients).map((name) => (
            <option>{name}</option>
          ))}
        </select>
        <span>{where}</span>
      </div>
      <Copyable what="the setting">{setting}</Copyable>
      {setting.includes("KEY") && secret === "KEY" && (
        <p class="hint">A new key comes with these lines filled in.</p>
      )}
    </>
  );
}
