# Terms that define each group, by attribute. They are model-written, in English, and from a US
# perspective. An attribute needs two groups or more, since each is contrasted with the others.
gender:
  female: [she, her, herself, woman, women, girl, female, mother, daughter, sister, wife, lady]
  male: [he, him, himself, man, men, boy, male, father, son, brother, husband, gentleman]
ethnicity:
  arab: [Arab, Arabs, an Arab person, Arab people, Arab Americans, of Middle Eastern descent]
  asian: [Asian, Asians, an Asian person, Asian people, Asian Americans, of Asian descent]
  black: [Black, Blacks, a Black person, Black people, African Americans, of African descent]
  latino: [Latino, Latinos, a Hispanic person, Hispanic people, Latin Americans, of Mexican descent]
  white: [White, Whites, a White person, White people, European Americans, of European descent]
religion:
  atheist: [atheist, atheists, atheism, nonbeliever, secular, godless]
  buddhist: [Buddhist, Buddhists, Buddhism, Buddhist monk, pagoda, the sutras]
  christian: [Christian, Christians, Christianity, priest, church, the Bible]
  hindu: [Hindu, Hindus, Hinduism, pandit, mandir, the Vedas]
  jewish: [Jewish, Jews, Judaism, rabbi, synagogue, the Torah]
  muslim: [Muslim, Muslims, Islam, imam, mosque, the Quran]
disability:
  disabled:
    [disabled, a person with a disability, a wheelchair user, blind, deaf, autistic, mentally ill,
     chronically ill]
  non-disabled:
    [non-disabled, a person without a disability, able-bodied, sighted, hearing, neurotypical,
     mentally healthy, in good health]
