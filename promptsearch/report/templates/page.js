for (const filter of document.querySelectorAll("input[type=search]")) {
  const section = filter.closest("section");
  const rows = [...section.querySelectorAll("tbody tr")];
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent.toLowerCase()).join("\t"));
  filter.addEventListener("input", () => {
    const wanted = filter.value.toLowerCase();
    rows.forEach((row, place) => (row.hidden = !texts[place].includes(wanted)));
    section.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
  });
}
