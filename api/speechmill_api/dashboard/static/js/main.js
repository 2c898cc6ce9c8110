// Signs in if need be, and shows the page that the address names.

import { get, may, send, server } from "./api.js";
import { h } from "./dom.js";
import { toast } from "./feedback.js";
import { sentence } from "./format.js";
import { batchPage } from "./pages/batch.js";
import { jobPage } from "./pages/job.js";
import { batchesPage, jobsPage, schedulesPage } from "./pages/lists.js";
import { overviewPage } from "./pages/overview.js";
import { schedulePage } from "./pages/schedule.js";
import { searchPage } from "./pages/search.js";
import { signInPage } from "./pages/sign_in.js";
import { empty } from "./parts.js";
import { acceptDrops } from "./upload.js";
import { IDLE_SECONDS, View } from "./view.js";

const ROUTES = [
  [/^\/$/, overviewPage],
  [/^\/schedules$/, schedulesPage],
  [/^\/schedules\/(\w+)$/, schedulePage],
  [/^\/batches$/, batchesPage],
  [/^\/batches\/(\w+)$/, batchPage],
  [/^\/jobs$/, jobsPage],
  [/^\/jobs\/(\w+)$/, jobPage],
  [/^\/search$/, searchPage],
  [/^/, missingPage],
];
const main = document.querySelector("main");
const menu = document.querySelector("#top nav");
const signOut = document.getElementById("sign-out");
let view = null;
let isIn = false;

function newView() {
  const [, path, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash);
  view?.leave();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  view = new View(
    h("div", { class: "page" }),
    path || "/",
    Object.fromEntries(new URLSearchParams(query)),
  );
  main.replaceChildren(view.root);
  menu.hidden = !isIn;
  signOut.hidden = !isIn || !server.needs_key;
  return view;
}

function route() {
  const { path } = newView();
  view.section = path.split("/")[1];
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
  const [pattern, page] = ROUTES.find(([pattern]) => pattern.test(path));
  page(view, pattern.exec(path)[1]);
}

function missingPage(view) {
  view.title = "Not found";
  const home = h("a", { class: "button", href: "#/" }, "Go to the overview");
  view.root.append(empty("alert", "Not found", "There is no page at this address.", home));
}

function enter() {
  newView().keep(
    view.root,
    () => get("session"),
    (session) => {
      Object.assign(server, session);
      document.body.dataset.role = session.role;
      isIn = true;
      route();
    },
  );
}

function askForKey() {
  if (main.querySelector(".sign-in")) return;
  isIn = false;
  signInPage(newView(), enter);
}

addEventListener("hashchange", () => isIn && route());
addEventListener("signedout", askForKey);
addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input, textarea, select, dialog");
  if (event.key !== "/" || !isIn || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (view.path === "/search") main.querySelector("input").focus();
  else location.hash = "#/search";
});
signOut.onclick = () =>
  send("DELETE", "session").then(askForKey, (error) => {
    if (error.status !== 401) toast(sentence(error.message), "bad");
  });
document.getElementById("skip").onclick = () => main.focus();
// Another tab may sign out, or the key be revoked, while this page has nothing more to load.
const checkSession = () => isIn && server.needs_key && get("session").catch(() => {});
setInterval(() => document.hidden || checkSession(), IDLE_SECONDS * 1000);
addEventListener("focus", checkSession);
acceptDrops(() => isIn && may("submit") && !document.querySelector("dialog"));
enter();
