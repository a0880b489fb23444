language: en
prompt_name: English
unit: word
folders: [English/American, American_English, American]
