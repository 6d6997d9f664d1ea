// The system's theme, unless the reader has chosen the other.
const ITEM = "sidebox-theme";
const { style } = document.documentElement;

style.colorScheme = localStorage.getItem(ITEM) ?? "";

export function switchTheme(): void {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme =
    style.colorScheme && style.colorScheme !== usual ? "" : usual === "dark" ? "light" : "dark";
  localStorage.setItem(ITEM, style.colorScheme);
}
