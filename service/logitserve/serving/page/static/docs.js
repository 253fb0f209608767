// With an API key, the document tells of the models only to a caller who has it.
// So it is fetched again when a key is entered under Authorize. `ui` is the page's Swagger UI.
let lastKey;

ui.getStore().subscribe(async () => {
  const key = ui.authSelectors.authorized()?.getIn(["key", "value"]);
  if (key === lastKey) return;
  lastKey = key;
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(ui.specSelectors.url(), { headers, cache: "no-store" });
  ui.specActions.updateSpec(await response.text());
});
