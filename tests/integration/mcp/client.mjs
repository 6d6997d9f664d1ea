// Drives an official MCP client: each line on stdin is a request, and gets one line on stdout.
import {createInterface} from 'node:readline';

const { SDK, ERA, PROGRAM, SIDEBOX_URL, SIDEBOX_KEY } = process.env;
const modules =
    SDK === '1' ? [ 'sdk/client/index.js', 'sdk/client/streamableHttp.js', 'sdk/client/stdio.js' ]
                : [ 'client', 'client/stdio' ];
const sdk = Object.assign(
    {}, ...await Promise.all(modules.map(name => import('@modelcontextprotocol/' + name))));

const headers = {
    Authorization : 'Bearer ' + SIDEBOX_KEY
};
const transport =
    PROGRAM
        ? new sdk.StdioClientTransport({ command : PROGRAM, args : [ 'mcp' ], env : process.env })
        : new sdk.StreamableHTTPClientTransport(new URL(SIDEBOX_URL + '/mcp'),
                                                { requestInit : { headers } });
const options = ERA === 'modern' ? { versionNegotiation : { mode : { pin : '2026-07-28' } } } : {};
const client = new sdk.Client({ name : 'test', version : '1' }, options);
await client.connect(transport);

async function serve({ call, cancel_on_progress }) {
    if (!call)
        return {...await client.listTools(), instructions : client.getInstructions() };
    const abort = new AbortController();
    const extra = cancel_on_progress
                      ? { signal : abort.signal, onprogress : () => abort.abort('progress') }
                      : {};
    return SDK === '1' ? client.callTool(call, undefined, extra) : client.callTool(call, extra);
}

for await (const line of createInterface({ input : process.stdin }))
    console.log(
        JSON.stringify(await serve(JSON.parse(line)).catch(error => ({ thrown : String(error) }))));
await client.close();
