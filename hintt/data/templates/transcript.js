const audio = document.querySelector("audio");
const timeline = document.querySelector("#timeline");
const startOf = (element) => Number(element.dataset.start);
const words = [...document.querySelectorAll("p span")].toSorted((a, b) => startOf(a) - startOf(b));

function play(seconds) {
  audio.currentTime = seconds;
  if (audio.src) audio.play();
}

document.addEventListener("click", ({ target, clientX }) => {
  const lane = target.closest(".lane")?.getBoundingClientRect();
  if (lane) play(((clientX - lane.left) / lane.width) * timeline.dataset.seconds);
  else if (target.dataset.start && getSelection().isCollapsed) play(startOf(target));
});

audio.addEventListener("timeupdate", () => {
  timeline.style.setProperty("--played", `${(100 * audio.currentTime) / timeline.dataset.seconds}%`);
  document.querySelector(".now")?.classList.remove("now");
  words.findLast((word) => startOf(word) <= audio.currentTime)?.classList.add("now");
});

document.querySelector("[type=file]")?.addEventListener("change", ({ target }) => {
  if (target.files.length) audio.src = URL.createObjectURL(target.files[0]);
});

// Spaces are left out on both sides, since a match may span words.
const folded = (text) => text.normalize().toLowerCase().replace(/\s/g, "");

document.querySelector("[type=search]").addEventListener("input", ({ target }) => {
  const wanted = folded(target.value);
  let count = 0;
  for (const section of document.querySelectorAll("section")) {
    const spans = [...section.querySelectorAll("span")];
    const pieces = spans.map((span) => folded(span.textContent));
    const text = pieces.join("");
    const hits = wanted ? [...text.matchAll(RegExp.escape(wanted))].map((hit) => hit.index) : [];
    let stop = 0;
    spans.forEach((span, index) => {
      const first = stop;
      stop += pieces[index].length;
      span.classList.toggle("found", hits.some((hit) => hit < stop && first < hit + wanted.length));
    });
    section.hidden = Boolean(wanted) && !hits.length;
    count += hits.length;
  }
  document.querySelector("output").value = wanted && `${count} found`;
});
