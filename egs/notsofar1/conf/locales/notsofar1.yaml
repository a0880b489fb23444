language: en
prompt_name: English
folders: [NOTSOFAR1]
