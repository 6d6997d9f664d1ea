// A page in Chromium. Each line of stdin names a method of Playwright's Page, and gets a line back.
// After "close", the next line gets a new page, which shares nothing with the last.
import { createRequire } from "node:module";
import { cwd, stdin, stdout } from "node:process";
import { createInterface } from "node:readline";

const require = createRequire(`${cwd()}/`);
const browser = await require("playwright-core").chromium.launch({
  executablePath: "/usr/bin/chromium",
  // Only loopback has a name, so that Chromium's own services are not contacted.
  args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"],
});

async function openPage() {
  const context = await browser.newContext({
    ignoreHTTPSErrors: true,
    timezoneId: "Asia/Kolkata",
    permissions: ["clipboard-read", "clipboard-write"],
    viewport: { width: 1200, height: 800 },
  });
  const page = await context.newPage();
  const problems = [];
  const requests = [];
  const answers = []; // to the questions that are expected

  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("dialog", (dialog) => {
    if (!answers.length) problems.push(`a script opened a dialog: ${dialog.message()}`);
    return answers.shift() ? dialog.accept() : dialog.dismiss();
  });
  page.on("request", (request) => requests.push(request.url()));
  // A refused request is the console's to handle. A breach of the security policy is reported here too.
  page.on("console", (line) => {
    if (line.type() === "error" && !line.text().startsWith("Failed to load resource"))
      problems.push(line.text());
  });

  const extras = {
    close: () => context.close(),
    problems: () => problems,
    requests: () => requests,
    willAnswer: (answer) => answers.push(answer),
    unasked: () => answers.length,
    cookies: () => context.cookies(),
    openTab: async (url, key) => {
      const tab = await context.newPage();
      await tab.goto(url);
      await tab.fill("role=textbox[name='Key']", key);
      await tab.keyboard.press("Enter");
      await tab.waitForSelector("role=img[name='The feed is live']");
    },
    keys: (text) => page.keyboard.type(text),
    key: (name) => page.keyboard.press(name),
    axe: async () => {
      if (await page.evaluate("!window.axe")) await page.evaluate(require("axe-core").source);
      const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
      return violations.map(({ id, impact, nodes }) => ({ id, impact, html: nodes[0].html }));
    },
  };

  return async (method, ...given) => (extras[method] ?? page[method].bind(page))(...given);
}

let ask;
for await (const line of createInterface(stdin)) {
  const [method, ...given] = JSON.parse(line);
  ask ??= await openPage();
  const answer = await ask(method, ...given).then(
    (value) => ({ value: method === "screenshot" ? null : value }),
    (error) => ({ error: error.message }),
  );
  if (method === "close") ask = null;
  stdout.write(`${JSON.stringify(answer)}\n`);
}
await browser.close();
