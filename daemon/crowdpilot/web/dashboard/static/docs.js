import { call, token } from "./api.js";

const place = document.getElementById("docs");
try {
  const spec = await call("GET", "api/openapi.json");
  const page = SwaggerUIBundle({
    domNode: place,
    spec,
    validatorUrl: null,
    onComplete: () => page.preauthorizeApiKey("token", token()),
  });
} catch (error) {
  place.textContent = error.message;
}
