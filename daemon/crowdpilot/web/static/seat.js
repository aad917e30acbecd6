// Waiting in a pool. Each heartbeat is held open by the server until there is news, so an alert
// comes at once, and no timer is needed that a background tab would slow down.
"use strict";

(() => {
  const form = document.forms.seat, title = document.title;
  const back = form.elements.back, offline = document.getElementById("offline");
  let sound, isLeaving = false;

  const wakeSound = () => (sound ??= new AudioContext()).resume();
  addEventListener("pointerdown", wakeSound);
  addEventListener("keydown", wakeSound);
  form.addEventListener("submit", () => (isLeaving = true));

  function chime() {
    wakeSound();
    const tone = new OscillatorNode(sound, { frequency: 880 });
    tone.connect(new GainNode(sound, { gain: 0.2 })).connect(sound.destination);
    tone.start();
    tone.stop(sound.currentTime + 0.4);
  }

  function show(state) {
    form.dataset.state = state;
    document.title = state === "alerted" ? `(!) ${form.querySelector("h2").textContent}` : title;
    if (state !== "alerted") return;
    back.focus();
    chime();
  }

  async function beat() {
    const body = new URLSearchParams({ ticket: form.elements.ticket.value, state: form.dataset.state });
    const reply = await fetch(`${location.pathname}/beat`, { method: "POST", body });
    if (!reply.ok) throw new Error(reply.statusText);
    return reply.text();
  }

  async function wait() {
    show(form.dataset.state);
    while (!isLeaving) {
      const state = await beat().catch(() => null);
      offline.hidden = state !== null || isLeaving;
      if (state === null) await new Promise((resolve) => setTimeout(resolve, 1000));
      else if (state === "over") return isLeaving || form.submit();
      else if (state !== form.dataset.state) show(state);
    }
  }

  wait();
})();
