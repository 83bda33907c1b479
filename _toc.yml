format: jb-book
root: book/index
parts:
  - caption: Taxi drivers
    numbered: 1
    chapters:
      - glob: notebooks/0[1-6]_*
  - caption: Ms. Pac-Man
    numbered: 1
    chapters:
      - glob: notebooks/0[7-9]_*
      - glob: notebooks/1[01]_*
  - caption: Your own work
    numbered: 1
    chapters:
      - glob: notebooks/1[23]_*
  - caption: Look it up
    chapters:
      - glob: book/*
