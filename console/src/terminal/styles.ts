// xterm.js writes <style> elements and style attributes, which the content security policy forbids.
// The policy does allow the same through the CSS object model, so its writes are led there.

/** Stands where a <style> would, and keeps its text in a sheet that the document adopts. */
class Sheet extends HTMLElement {
  private readonly sheet = new CSSStyleSheet();

  override get textContent(): string {
    return "";
  }

  override set textContent(text: string | null) {
    this.sheet.replaceSync(text ?? "");
  }

  connectedCallback(): void {
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, this.sheet];
  }

  disconnectedCallback(): void {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => sheet !== this.sheet);
  }
}

export function styleThroughObjects(): void {
  const create = document.createElement.bind(document);
  customElements.define("terminal-sheet", Sheet);
  document.createElement = (tag: string, options?: ElementCreationOptions) =>
    create(tag === "style" ? "terminal-sheet" : tag, options);
  HTMLSpanElement.prototype.setAttribute = function (name: string, value: string): void {
    if (name === "style") this.style.cssText = value;
    else Element.prototype.setAttribute.call(this, name, value);
  };
}
