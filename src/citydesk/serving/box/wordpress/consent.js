// Passes on the reader's choice from the WP Consent API. In the browser, so a page cache is safe.
(() => {
  const { category } = document.currentScript.dataset;
  const pass = () => {
    // That API says yes when no banner has set a type, and until a reader opts out.
    const type = window.wp_consent_type ?? window.wp_fallback_consent_type;
    if (!type || !window.wp_has_consent) return;
    const allowed = `${window.consent_api?.cookie_prefix}_${category}=allow`;
    const hasChosen = !type.includes("optout") || document.cookie.split("; ").includes(allowed);
    (window.citydeskConsent ??= []).push(hasChosen && window.wp_has_consent(category));
  };
  const events = ["readystatechange", "wp_consent_type_defined", "wp_listen_for_consent_change"];
  for (const event of events) document.addEventListener(event, pass);
  pass();
})();
