// The reader's choices live in the page's address, so that a reload or a copied link keeps them.

export const chosen = (name) => new URLSearchParams(location.search).get(name) ?? "";

// An empty value takes its name out of the address.
export function choose(values) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(values)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
}

// A list gets a value that it does not offer as one more option, so that no filter is at work unseen.
export function showChosen(control) {
  const value = chosen(control.name);
  if (control.value === value) return;
  control.value = value;
  if (control.options && control.value !== value) control.add(new Option(value, value, false, true));
}
