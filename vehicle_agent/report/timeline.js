// Each row of `seconds` is [t, status, probabilities, speed, the second's yaw samples].
const COLOURS = ["#aab2bd", "#1f6fd6", "#e0701a", "#12a08c", "#a445c4"];
const LEFT = 46, RIGHT = 12;
const canvas = document.querySelector("canvas"), pen = canvas.getContext("2d");
const figures = [...document.querySelectorAll("figure")];
const warningsLast = [...figures].sort((a, b) => (a.className === "warning") - (b.className === "warning"));
const start = seconds[0][0] - 1, end = seconds.at(-1)[0];
const withheld = row => row[1].startsWith("no_");
const words = name => name.replaceAll("_", " ");
const clock = t => end < 120 ? `${+t.toFixed(1)} s` : `${Math.floor(t / 60)}:${String(Math.floor(t % 60)).padStart(2, "0")}`;
const topSpeed = 20 * Math.ceil(seconds.reduce((top, row) => Math.max(top, row[3] ?? 0), 40) / 20);
const panels = {
  probability: { title: "Probability", top: 44, height: 140, marks: [0, 0.5, 1] },
  yaw: { title: "Head yaw, degrees to the left", top: 212, height: 76, marks: [-70, 0, 70] },
  speed: { title: "Speed, km/h", top: 316, height: 60, marks: [0, topSpeed] },
};
let from = start, to = end, cursor = null;

const x = t => LEFT + (t - from) / (to - from) * (canvas.clientWidth - LEFT - RIGHT);
const timeAt = event => from + (event.offsetX - LEFT) / (canvas.clientWidth - LEFT - RIGHT) * (to - from);
const y = ({ top, height, marks }, value) => top + height * (marks.at(-1) - value) / (marks.at(-1) - marks[0]);

// A null value, or a gap in the recording, breaks the line.
function line(points, colour, width = 1, dash = []) {
  pen.beginPath();
  let drawing = false;
  for (const [px, py] of points) {
    if (py !== null) drawing ? pen.lineTo(px, py) : pen.moveTo(px, py);
    drawing = py !== null;
  }
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  pen.setLineDash(dash);
  pen.stroke();
}

function series(panel, samples, colour, width) {
  line(samples.flatMap(([t, value], i) => [
    ...(i && t - samples[i - 1][0] > 1.5 ? [[0, null]] : []),
    [x(t), value === null ? null : y(panel, value)],
  ]), colour, width);
}

function label(text, px, py, align) {
  Object.assign(pen, { fillStyle: "#566070", textAlign: align, font: "12px system-ui, sans-serif" });
  pen.fillText(text, px, py);
}

function drawAxes() {
  for (const panel of Object.values(panels)) {
    label(panel.title, LEFT, panel.top - 8, "left");
    for (const mark of panel.marks) {
      line([[x(from), y(panel, mark)], [x(to), y(panel, mark)]], "#e3e6eb");
      label(mark, LEFT - 8, y(panel, mark) + 4, "right");
    }
  }
  const step = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600].find(s => (to - from) / s < canvas.clientWidth / 70) ?? 7200;
  for (let t = Math.ceil(from / step) * step; t <= to; t += step) label(clock(t), x(t), 394, t === to ? "right" : "center");
  const level = y(panels.probability, threshold);
  line([[x(from), level], [x(to), level]], "#566070", 1, [4, 4]);
}

function draw() {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  drawAxes();
  pen.beginPath();
  pen.rect(LEFT - 6, 0, canvas.clientWidth - LEFT, 380);
  pen.clip();
  const rows = seconds.filter(row => row[0] >= from - 1 && row[0] <= to + 1);
  pen.fillStyle = "#56607022";
  for (const [t] of rows.filter(withheld)) pen.fillRect(x(t - 1), 44, x(t) - x(t - 1), 140);
  COLOURS.forEach((colour, i) =>
    series(panels.probability, rows.map(row => [row[0], withheld(row) ? null : row[2][i]]), colour, i ? 2 : 1.2));
  series(panels.yaw, rows.flatMap(([t, , , , yaws]) => yaws.map((yaw, i) => [t - (yaws.length - 1 - i) / 5, yaw])), "#1c2430", 1.5);
  series(panels.speed, rows.map(row => [row[0], row[3]]), "#1c2430", 1.5);
  for (const figure of warningsLast) {
    const px = x(+figure.dataset.t), colour = figure.className === "warning" ? "#d1342b" : "#e0a100";
    line([[px, 14], [px, 376]], colour + "88");
    pen.fillStyle = colour;
    pen.fill(new Path2D(`M${px - 6} 6h12l-6 11z`));
  }
  if (cursor !== null) line([[x(cursor), 20], [x(cursor), 376]], "#1c2430");
}

function show(middle, span) {
  span = Math.min(Math.max(span, 10), end - start);
  from = Math.min(Math.max(middle - span / 2, start), end - span);
  to = from + span;
  draw();
}

function point(t) {
  const row = seconds.find(row => row[0] >= t - 0.5) ?? seconds.at(-1);
  const odds = withheld(row) ? [] : classes.map((name, i) => `${words(name)} ${row[2][i].toFixed(2)}`);
  const speed = row[3] === null ? "speed unknown" : `${row[3]} km/h`;
  cursor = row[0];
  document.getElementById("readout").textContent = [clock(cursor), words(row[1]), speed, ...odds].join("  ·  ");
  draw();
}

const bar = document.getElementById("bar");
bar.prepend(...classes.map((name, i) => {
  const key = document.createElement("span"), swatch = document.createElement("i");
  swatch.style.background = COLOURS[i];
  key.append(swatch, words(name));
  return key;
}));
document.getElementById("in").onclick = () => show(cursor ?? (from + to) / 2, (to - from) / 2);
document.getElementById("all").onclick = () => show(0, end - start);
canvas.onpointermove = event => {
  if (event.buttons) show((from + to) / 2 - event.movementX / canvas.clientWidth * (to - from), to - from);
  point(timeAt(event));
};
for (const figure of figures) figure.onclick = () => {
  show(+figure.dataset.t, 30);
  point(+figure.dataset.t);
  canvas.scrollIntoView({ block: "nearest" });
};
addEventListener("resize", draw);
document.getElementById("readout").textContent = "Point for values, drag to pan, click an event to go to it. Grey spans have no prediction.";
draw();
