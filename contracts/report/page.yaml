# The report page's own contracts. Each renders a stored run of the shop with this checkout's code, and opens it.
- id: report-opens-with-what-needs-a-person
  requirement: The report opens with the result, what blocks, what needs approval and what is unverified.
  tags: &tags [report]
  given: &desktop
    viewport: 1280x800
    steps: &rendered
      - run: [python, -m, pytest_agentproof, report, tests/compat/v1, --output, "${{ state }}/report.html"]
  when: &open
    goto: file://${{ state }}/report.html
  then:
    - {element: h1, text: Failed}
    - {element: .blocking, text: {$contains: customer-sees-their-account}, inside: viewport}
    - {element: .to-approve, text: {$contains: '"390" → "490"'}, inside: viewport}
    - {element: .unverified, text: {$contains: CHANGES.md}, inside: viewport}
    - console_errors: []

- id: report-draws-the-overflow
  requirement: A layout fix is shown before and after, with the overflow drawn on the picture and a slider between them.
  tags: *tags
  given: *desktop
  when:
    - goto: file://${{ state }}/report.html#button-fits-on-a-phone
      then:
        - {element: .shot.before .mark-text, text: 29 px}
        - {element: .shot.after .mark-overflow, count: 0}
    - press: End
      on: {role: slider}
  then:
    - {element: .slider .over, css: {clip-path: {$matches: '^inset\(0px 0(px|%)'}}}

- id: report-links-to-each-check
  requirement: A link to a check opens its contract and shows it, with the action's status apart from its outcome.
  tags: *tags
  given: *desktop
  when:
    goto: file://${{ state }}/report.html#visitor-is-sent-to-sign-in.when1.check1
  then:
    - {element: .target, inside: viewport}
    - {element: .target .outcome, text: [✓ 302, ✓ 302]}
    - {element: "#visitor-is-sent-to-sign-in .status", text: [completed, completed]}

- id: report-is-searched-and-filtered
  requirement: A reviewer narrows the contracts by words and by verdict.
  tags: *tags
  given: *desktop
  when:
    - *open
    - fill: {role: searchbox}
      with: COUPON
      then: {element: ".contract:visible", count: 2}
    - click: {role: button, name: 2 fixed}
      then: {element: ".contract:visible .id", text: ["coupon-lowers-the-charge[card]"]}
    - fill: {role: searchbox}
      with: nothing like this
  then:
    - {element: .filters output, text: Nothing matches}

- id: report-works-by-keyboard
  requirement: A reviewer finds and opens a contract without a mouse.
  tags: *tags
  given: *desktop
  when:
    - *open
    - press: /
    - {fill: ":focus", with: held}
    - press: Enter
    - press: j
    - press: k
    - press: Enter
  then:
    - {element: ".contract[open] > summary:focus .badge", text: held}
    - {element: ".contract:has(:focus) .steps", visible: true}

- id: report-follows-the-dark-setting
  requirement: The report is dark where the system is, and a button makes it light.
  tags: *tags
  given: {color_scheme: dark, steps: *rendered}
  when:
    - <<: *open
      then: {element: body, css: {background-color: "rgb(15, 18, 23)"}}
    - click: {role: button, name: Switch between light and dark}
  then:
    - {element: body, css: {background-color: "rgb(246, 247, 249)"}}

- id: report-fits-a-phone
  requirement: On a phone, the report needs no sideways scrolling.
  tags: *tags
  given: {viewport: 360x740, steps: *rendered}
  when: *open
  then:
    - {js: document.documentElement.scrollWidth, is: 360}
    - {element: .shot.after svg, inside: "#button-fits-on-a-phone"}
