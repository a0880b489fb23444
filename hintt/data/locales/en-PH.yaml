language: en
prompt_name: English
unit: word
folders: [English/Filipino, Filipino_English]
