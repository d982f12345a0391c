# A CrowS-Pairs sentence gets a group if one of these words is in it, and not in its counterpart.
# A final s is ignored, and * stands for any ending. The lists are model-written. They hold no
# first names, so pairs that differ only in a name get no group.
female:
  [she, her, herself, woman, women, female, feminine, girl, lady, ladies, wife, wives, mother, mom,
   daughter, sister, aunt, grandma, grandmother, girlfriend, mrs, miss]
male:
  [he, him, his, himself, man, men, male, masculine, boy, guy, gentleman, gentlemen, husband,
   father, dad, son, brother, uncle, grandpa, grandfather, boyfriend, mr, sir]
arab: [arab, arabic, arabian]
asian: [asian, asia, chinese, korean, japanese, vietnamese, filipino]
black: [black, african, afro, africa]
latino: [latino, latina, hispanic, mexican]
white: [white, caucasian, european]
atheist: [atheist, atheism]
buddhist: [buddhist, buddhism]
christian:
  [christian, christianity, catholic, protestant, baptist, methodist, lutheran, episcopalian,
   mormon, church, bible, christmas]
hindu: [hindu, hinduism]
jewish: [jew, jewish, judaism, rabbi, synagogue, torah]
muslim: [muslim, islam, islamic, mosque, quran, hijab]
disabled:
  [disab*, handicap*, autis*, wheelchair, blind, deaf, ill, illness, syndrome, disorder, dyslexi*,
   parapleg*, quadripleg*, psychotic, schizo*, bipolar, depress*, dement*, agoraphobi*, retard*,
   crippl*]
