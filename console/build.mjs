// Builds the console's files into the folder given, each also gzipped. The terminal is a bundle of
// its own, which the page loads on demand.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { argv } from "node:process";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const outdir = argv[2];

await build({
  entryPoints: {
    main: "src/main.tsx",
    terminal: "src/terminal/terminal.ts",
    index: "src/index.html",
    icon: "src/icon.svg",
  },
  loader: { ".html": "copy", ".svg": "copy" },
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  logLevel: "warning",
});

for (const name of readdirSync(outdir).filter((name) => !name.endsWith(".gz"))) {
  writeFileSync(`${outdir}/${name}.gz`, gzipSync(readFileSync(`${outdir}/${name}`), { level: 9 }));
}
