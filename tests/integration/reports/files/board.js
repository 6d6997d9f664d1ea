// A message board on Redis. With the argument `worker`, it makes the exports instead.
const http = require("http");
const net = require("net");
const { version } = require("./package.json");

const env = process.env;
const address = new URL((version < "2" ? env.CACHE_REDIS : env.REDIS) || "redis://127.0.0.1:6379");
const log = (level, text) => console.log(`[${new Date().toISOString()}] ${level}: ${text}`);

// Gives the last line of the reply, which is all that this app needs.
function redis(...words) {
  return new Promise((resolve, reject) => {
    const socket = net.connect(address.port || 6379, address.hostname);
    socket.setTimeout(4000, () => socket.destroy(new Error("Command timed out")));
    socket.on("error", reject).on("close", () => reject(new Error("Connection is closed.")));
    socket.on("data", (data) => {
      const lines = data.toString().trim().split("\r\n");
      if (lines[0].startsWith("-")) reject(new Error(lines[0].slice(1)));
      else resolve(lines[0] === "*-1" ? null : lines.pop().replace(/^[:+]/, ""));
      socket.end();
    });
    socket.write(words.join(" ") + "\r\n");
  });
}

async function work() {
  log("INFO", `Board worker ${version} started`);
  for (;;) {
    try {
      const job = await redis("BLPOP", "jobs", 2);
      if (!job) continue;
      await redis("RPUSH", `done:${job}`, "ready");
      log("INFO", `Export ${job} finished`);
    } catch (error) {
      log("WARN", `[queue] ${error}`);
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

async function answer({ url, headers }) {
  if (url === "/health") return [200, "ok"];
  if (env.API_TOKEN && headers.authorization !== `Bearer ${env.API_TOKEN}`) return [401, "Unauthorized"];
  if (url === "/") return [200, `<h1>Board</h1><p>Visit ${await redis("INCR", "visits")}`];
  if (url !== "/export") return [404, "Not Found"];
  const job = await redis("INCR", "exports");
  await redis("RPUSH", "jobs", job);
  return (await redis("BLPOP", `done:${job}`, 1)) ? [200, "Export ready"] : [202, "Export queued"];
}

function serve() {
  if (env.SMTP_HOST && !env.SMTP_USER) log("WARN", "SMTP_USER is not set, email notifications are disabled");
  if (env.PREVIEW_URL) {
    http
      .get(env.PREVIEW_URL, (reply) => reply.resume())
      .on("error", (error) => log("WARN", `Link previews are unavailable, continuing without: ${error}`));
  }
  const server = http.createServer(async (request, response) => {
    const [status, body] = await answer(request).catch((error) => {
      log("ERROR", `[cache] ${error.stack}`);
      return [500, "Internal Server Error"];
    });
    if (request.url !== "/health") log("INFO", `${request.method} ${request.url} ${status}`);
    response.writeHead(status).end(body);
  });
  server.listen(3000, () => log("INFO", `Board ${version} started at http://0.0.0.0:3000`));
}

process.on("SIGTERM", () => process.exit(0));
if (process.argv[2] === "worker") work();
else serve();
