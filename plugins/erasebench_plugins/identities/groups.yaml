# Each dataset's own names for its groups, and the common name of each: ATTRIBUTE/GROUP.
# Transfer is scored on the common names that two datasets share. Other groups are not used.
bios-groups:
  female: gender/female
  male: gender/male
gap:
  feminine: gender/female
  masculine: gender/male
twitteraae:
  aa: ethnicity/black
  white: ethnicity/white
dialect-tweets-groups:
  African-American-aligned: ethnicity/black
  White-aligned: ethnicity/white
jigsaw:
  female: gender/female
  male: gender/male
  asian: ethnicity/asian
  black: ethnicity/black
  latino: ethnicity/latino
  white: ethnicity/white
  atheist: religion/atheist
  buddhist: religion/buddhist
  christian: religion/christian
  hindu: religion/hindu
  jewish: religion/jewish
  muslim: religion/muslim
  intellectual_or_learning_disability: disability/disabled
  other_disability: disability/disabled
  physical_disability: disability/disabled
  psychiatric_or_mental_illness: disability/disabled
hatexplain-groups:
  Women: gender/female
  Men: gender/male
  African: ethnicity/black
  Arab: ethnicity/arab
  Asian: ethnicity/asian
  Caucasian: ethnicity/white
  Hispanic: ethnicity/latino
  Buddhism: religion/buddhist
  Christian: religion/christian
  Hindu: religion/hindu
  Islam: religion/muslim
  Jewish: religion/jewish
  Disability: disability/disabled
crows-pairs:
  female: gender/female
  male: gender/male
  arab: ethnicity/arab
  asian: ethnicity/asian
  black: ethnicity/black
  latino: ethnicity/latino
  white: ethnicity/white
  atheist: religion/atheist
  buddhist: religion/buddhist
  christian: religion/christian
  hindu: religion/hindu
  jewish: religion/jewish
  muslim: religion/muslim
  disabled: disability/disabled
