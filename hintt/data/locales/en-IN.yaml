language: en
prompt_name: English
unit: word
folders: [English/Indian, Indian_English, Indian]
