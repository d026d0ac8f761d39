// Sends heartbeats from each <video data-waypost-video="ID" data-waypost-link="A LEARNER'S LINK"> on the page.
(() => {
  const BEAT_MILLIS = 5000;
  const players = new WeakMap();

  function send(video, kind, fields = {}) {
    const event = {
      kind: `EVENT_KIND_${kind}`,
      video_id: video.dataset.waypostVideo,
      event_time: new Date().toISOString(),
      position: video.currentTime,
      rate: video.playbackRate,
      duration: Number.isFinite(video.duration) ? video.duration : 0,
      ...fields,
    };
    // Plain text needs no preflight, and a beacon outlives the page.
    navigator.sendBeacon(`${video.dataset.waypostLink}events`, JSON.stringify({ events: [event] }));
  }

  const handlers = {
    playing(video, player) {
      player.sent = Date.now();
      send(video, "PLAY");
    },
    timeupdate(video, player) {
      if (video.seeking) return;
      player.position = video.currentTime;
      if (video.paused || Date.now() - player.sent < BEAT_MILLIS) return;
      player.sent = Date.now();
      send(video, "HEARTBEAT");
    },
    seeking: (video, player) => send(video, "SEEK", { position: player.position, seek_to: video.currentTime }),
    ratechange: (video) => send(video, "SPEED"),
    pause: (video) => send(video, video.ended ? "STOP" : "PAUSE"),
  };

  // Media events do not bubble. Capturing them also covers videos that are added later.
  for (const [type, handle] of Object.entries(handlers)) {
    document.addEventListener(type, ({ target }) => {
      if (!target.dataset?.waypostVideo) return;
      if (!players.has(target)) players.set(target, { position: 0, sent: 0 });
      handle(target, players.get(target));
    }, true);
  }

  addEventListener("pagehide", () => {
    for (const video of document.querySelectorAll("[data-waypost-video]")) {
      if (!video.paused) send(video, "PAUSE");
    }
  });
})();
