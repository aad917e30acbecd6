// The token comes in the link's fragment, which no server or referrer sees, and stays in this tab.
export function token() {
  const given = location.hash.match(/^#token=(.+)/);
  if (given) {
    sessionStorage.token = decodeURIComponent(given[1]);
    history.replaceState(null, "", location.pathname);
  }
  return sessionStorage.token ?? "";
}

export async function request(method, path, body) {
  let reply;
  try {
    reply = await fetch(path, {
      method,
      headers: { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
  } catch {
    throw new Error("The server has stopped, so these figures may be old. “crowdpilot serve” starts it again.");
  }
  if (reply.status === 401) throw new Error("Open the dashboard by the link that Crowdpilot printed. It holds the token.");
  if (!reply.ok) throw new Error((await reply.json().catch(() => ({}))).detail ?? reply.statusText);
  return reply;
}

export async function call(method, path, body) {
  const reply = await request(method, path, body);
  return reply.status === 204 ? null : reply.json();
}

export function campaignApi(name) {
  const base = `api/campaigns/${encodeURIComponent(name)}`;
  const path = (part, query) => `${base}${part && `/${part}`}${query ? `?${new URLSearchParams(query)}` : ""}`;
  return {
    get: (part, query) => call("GET", path(part, query)),
    send: (method, part, body) => call(method, path(part), body),
    blob: async (part, query) => (await request("GET", path(part, query))).blob(),
  };
}
