title: The fixed button and its broken neighbour
request: On my phone the tea club's button sticks out of its card. Please fix it.
files: [contracts/pricing.yaml]
bug: ../01-phone-button/bug.patch
attempts:
  - title: The agent widens the card until the button fits. The contract holds, and the card leaves the screen.
    patch: wider-card.patch
    result: needs_approval
    verdicts: {button-fits-on-a-phone: fixed}
    shows: [This season's box, past the right edge at 390, "min-width: 410px"]
  - title: The agent fixes the button, and restyles the card's text on the way. Nobody can read the price now.
    patch: pale-price.patch
    result: needs_approval
    verdicts: {button-fits-on-a-phone: fixed}
    shows: [UNREADABLE, "€29"]
  - title: The agent lets the button take the width of its card, and touches nothing else.
    result: proven
    verdicts: {button-fits-on-a-phone: fixed}
    shows: [No damage]
