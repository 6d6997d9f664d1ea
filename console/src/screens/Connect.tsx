// How to point each MCP client at this gateway.
import type { JSX } from "preact";
import { Block } from "../parts/Text";
import { link } from "../router";

const GATEWAY = new URL(".", document.baseURI).href.replace(/\/$/, "");
const MCP = `${GATEWAY}/mcp`;

interface Client {
  title: string;
  where: string;
  setting: string;
}

function json(value: object): string {
  return JSON.stringify(value, null, 2);
}

function bearer(key: string): object {
  return { headers: { Authorization: `Bearer ${key}` } };
}

const CLAUDE_CODE: Client = {
  title: "Claude Code",
  where: "Run this, with the new key in place of KEY:",
  setting: `claude mcp add --transport http sidebox ${MCP} --header "Authorization: Bearer KEY"`,
};

const CLIENTS: Record<string, Client> = {
  "claude-code": CLAUDE_CODE,
  cursor: {
    title: "Cursor",
    where: "Put the new key in the variable SIDEBOX_KEY, and this in .cursor/mcp.json:",
    setting: json({ mcpServers: { sidebox: { url: MCP, ...bearer("${env:SIDEBOX_KEY}") } } }),
  },
  gemini: {
    title: "Gemini CLI",
    where: "Put the new key in the variable SIDEBOX_KEY, and this in ~/.gemini/settings.json:",
    setting: json({ mcpServers: { sidebox: { httpUrl: MCP, ...bearer("${SIDEBOX_KEY}") } } }),
  },
  vscode: {
    title: "VS Code",
    where: "Put this in .vscode/mcp.json. VS Code then asks for the key:",
    setting: json({
      inputs: [{ type: "promptString", id: "key", description: "sidebox key", password: true }],
      servers: { sidebox: { type: "http", url: MCP, ...bearer("${input:key}") } },
    }),
  },
  codex: {
    title: "Codex",
    where: "Put the new key in the variable SIDEBOX_KEY, and this in ~/.codex/config.toml:",
    setting: `[mcp_servers.sidebox]\nurl = "${MCP}"\nbearer_token_env_var = "SIDEBOX_KEY"`,
  },
  stdio: {
    title: "Claude Desktop",
    where:
      "Put this in its configuration, with the new key in place of KEY. It suits any client that only speaks stdio:",
    setting: json({
      mcpServers: {
        sidebox: { command: "sidebox", args: ["mcp"], env: { SIDEBOX_KEY: "KEY", SIDEBOX_URL: GATEWAY } },
      },
    }),
  },
};

export function Connect({ client }: { client?: string }): JSX.Element {
  const chosen = Object.entries(CLIENTS).find(([name]) => name === client)?.[1] ?? CLAUDE_CODE;
  return (
    <section>
      <h2>Connect an agent</h2>
      <p>
        Make a key for it where the gateway is. With <code>--approval</code>, it asks here before it changes
        anything.
      </p>
      <Block>sidebox key create agent --scope operate --approval</Block>
      <nav class="tabs" aria-label="MCP clients">
        {Object.entries(CLIENTS).map(([name, each]) => (
          <a href={link(["keys"], { client: name })} aria-current={each === chosen ? "page" : undefined}>
            {each.title}
          </a>
        ))}
      </nav>
      <p>{chosen.where}</p>
      <Block>{chosen.setting}</Block>
    </section>
  );
}
